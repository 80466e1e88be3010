import numpy as np
import pytest

from nightround.bundle.inputs import InputSpec
from nightround.scoring.admission import ReceivedSession, admit, group_index
from nightround.scoring.scored import Scored
from nightround.scoring.scorer import Scorer
from nightround.vocabulary import Cause
from tests.support.bare_bundle import bare_bundle
from tests.support.bundles import CHANNELS, certified_output, logistic_model, patients
from tests.support.clinic import sessions_of

X = patients(1, seed=7)[0][0]
OUTPUT = certified_output(X)

SAME_RECORD = {
    "double precision": (X.astype(float), OUTPUT.astype(float)),
    "a batch axis of one": (X[np.newaxis], OUTPUT[np.newaxis]),
    "named tensors": ({"x": X}, {"probabilities": OUTPUT}),
    "named channels in any order": (dict(reversed(list(zip(CHANNELS, X, strict=True)))), OUTPUT),
    "the positive class's probability alone": (X, np.asarray(OUTPUT[1])),
    "probabilities by class": (X, {"1": OUTPUT[1], "0": OUTPUT[0]}),
}
BAD_SESSIONS = [
    (ReceivedSession(None, []), Cause.EMPTY),
    (ReceivedSession("X", [(X, OUTPUT)]), Cause.UNKNOWN_GROUP),
    (ReceivedSession(None, [(X[:3], OUTPUT)]), Cause.WRONG_INPUT),
    (ReceivedSession(None, [(X.astype(str), OUTPUT)]), Cause.WRONG_INPUT),
    (ReceivedSession(None, [({"a": X, "b": X}, OUTPUT)]), Cause.WRONG_INPUT),
    (ReceivedSession(None, [(X, OUTPUT), (X * [1, np.nan, 1, 1], OUTPUT)]), Cause.SENSOR_FAULT),
    (ReceivedSession(None, [(X * [1, 1, np.inf, 1], OUTPUT)]), Cause.SENSOR_FAULT),
    (ReceivedSession(None, [(X.astype(float) * 1e300, OUTPUT)]), Cause.SENSOR_FAULT),
    (ReceivedSession(None, [(X, np.array([-0.2, 1.2]))]), Cause.WRONG_OUTPUT),
    (ReceivedSession(None, [(X, np.array([np.nan, 0.5]))]), Cause.WRONG_OUTPUT),
    (ReceivedSession(None, [(X, np.array([0.2, 0.3, 0.5]))]), Cause.WRONG_OUTPUT),
]


@pytest.mark.parametrize("form", SAME_RECORD)
def test_each_natural_way_to_send_a_record_scores_the_same(scorer, form):
    plain, other = (
        scorer.score_sessions([ReceivedSession(None, [record])]).scores
        for record in ((X, OUTPUT), SAME_RECORD[form])
    )
    assert other.risk == pytest.approx(plain.risk, abs=1e-5)
    assert other.channel_stats == pytest.approx(plain.channel_stats)
    assert not other.mismatch.any()


def test_a_group_is_known_in_any_letter_case(scorer):
    scored = scorer.score_sessions([ReceivedSession(name, [(X, OUTPUT)]) for name in ("m", " F ", None)])
    assert scored.group.tolist() == [1, 0, -1]


@pytest.mark.parametrize(("bad", "cause"), BAD_SESSIONS)
def test_a_bad_session_is_dropped_by_cause_and_leaves_its_neighbours_alone(run, bad, cause):
    good = sessions_of(patients(11)[0])
    clean, spoilt = run(good).summary(), run([*good[:5], bad, *good[5:]]).summary()
    assert spoilt.sessions.dropped_by_cause == {cause: 1}
    assert spoilt.recent.estimates[0].value == pytest.approx(clean.recent.estimates[0].value)


def test_an_absurd_but_finite_input_leaves_every_sum_bounded(run):
    x, _ = patients(11)
    outputs = certified_output(x)
    x[3] = 1e30
    (pool,) = run(sessions_of(x, outputs=outputs)).take_news().pools
    assert np.abs(pool.tally.sums).max() < 100


@pytest.mark.parametrize("sessions", [sessions_of(patients(3)[0]), [ReceivedSession(None, [])]])
def test_scores_cross_the_process_boundary_unchanged(scorer, sessions):
    scored = scorer.score_sessions(sessions)
    back = Scored.from_bytes(scored.to_bytes())
    assert back.fate.tolist() == scored.fate.tolist()
    np.testing.assert_equal(back.scores and vars(back.scores), scored.scores and vars(scored.scores))


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        ((X[:3], OUTPUT), "Expected as the input 'x': float32 [4], but got float32 [3]."),
        (
            ({"temp": X[0], "Jane Doe": X[1]}, OUTPUT),
            "got {names that the bundle does not have; 'temp': float32 []}",
        ),
        ((X, np.array(["Jane Doe"])), "a probability for each of 0, 1, adding up to 1, but got text [1]."),
        ((X, np.array([-0.25, 1.25])), "adding up to 1, but got other values in that shape."),
    ],
)
def test_a_wrong_form_is_described_without_anything_of_the_patient(scorer, record, complaint):
    scored = scorer.score_sessions([ReceivedSession(None, [(X, OUTPUT)]), ReceivedSession(None, [record])])
    assert complaint in Scored.from_bytes(scored.to_bytes()).complaint
    assert "Jane" not in scored.complaint
    assert not scorer.score_sessions([ReceivedSession(None, [(X, OUTPUT)])]).complaint


def test_a_complaint_hides_the_length_of_a_recording(scorer):
    walk = InputSpec(name="pose", shape=(None, 17, 3), channel_axis=1)
    manifest = scorer.bundle.manifest.model_copy(update={"inputs": (walk,)})
    complaint = admit(ReceivedSession(None, [(np.zeros((123, 17, 2)), OUTPUT)]), manifest).complaint
    assert complaint == "Expected as the input 'pose': float32 [any, 17, 3], but got float64 [n, 17, 2]."


def test_a_group_that_is_a_number_is_known_however_it_is_written(scorer):
    manifest = scorer.bundle.manifest.model_copy(update={"groups": ("1", "2", "3")})
    assert [group_index(name, manifest) for name in ("2.0", "02", "nan", "2.5")] == [1, 1, -1, None]


def test_one_tensor_that_feeds_several_outputs_is_recorded_as_it_came(tmp_path):
    x, y = patients(200)
    tables = "".join(
        f'[outputs.{name}]\ntensor_columns = {at}\nlabel = "{name}"\n' for at, name in enumerate("ab")
    )
    onnx = logistic_model().SerializeToString()
    scorer = Scorer(bare_bundle(tmp_path, onnx, {"x": x, "a": 1 - y, "b": y}, tables, task="regression"))
    forms = [OUTPUT, OUTPUT[np.newaxis], {"probabilities": OUTPUT}, {"b": OUTPUT[1], "a": OUTPUT[0]}]
    scored = scorer.score_sessions(
        [ReceivedSession(None, [(X, form)]) for form in [*forms, OUTPUT[:1], OUTPUT[1:]]]
    )
    assert scored.verified.tolist() == [True] * 4 + [False] * 2
    assert not scored.scores.mismatch.any()
