"""The tolerances here are the steps that docs/formats/paper-code.md states."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightround.errors import NightroundError
from nightround.report.code import MAX_DEVICE, Reading, decode, encode
from nightround.report.code.content import VERDICTS
from nightround.report.code.version1 import ALARMS, DIRECTIONS, MAX_SERIAL, METRICS
from nightround.vocabulary import Level
from tests.support.paper import FAULTY, code_of

thorough = settings(max_examples=200)


def returned(**fields):
    return decode(code_of(FAULTY, **fields)).reading


@thorough
@given(
    st.builds(
        Reading,
        device=st.integers(0, MAX_DEVICE),
        bundle_tag=st.integers(0, 0xFFFF).map("{:04X}".format),
        serial=st.integers(0, MAX_SERIAL),
        level=st.sampled_from(Level),
        running=st.booleans(),
        sessions=st.integers(0, 512),
        measure=st.integers(0, 7),
        sudo=st.tuples(*[st.sampled_from(VERDICTS)] * 10),
        suspect=st.integers(0, 408),
        direction=st.sampled_from(DIRECTIONS.names),
        group=st.integers(0, 17),
        group_rise=st.sampled_from([0, 0.25, 0.5, 1, 1.5, 2, 3]),
    ),
    st.tuples(*[st.sampled_from(["quiet", "raised", "acknowledged"])] * 6),
)
def test_identities_states_and_indexes_return_exactly(reading, states):
    def alarms(wanted):
        return tuple(alarm for alarm, state in zip(ALARMS.names, states, strict=True) if state == wanted)

    reading = replace(reading, alarms=alarms("raised"), acknowledged=alarms("acknowledged"))
    assert decode(encode(reading)).reading == reading


@pytest.mark.parametrize(
    ("name", "low", "high", "within"),
    [
        ("sessions", 0, 8_000_000, {"rel": 0.002, "abs": 0.5}),
        ("divergence", 0, 0.7, {"abs": 0.25}),
        ("divergence", 0.7, 8, {"rel": 0.1}),
        ("divergence", 8, 30, {"rel": 0.2}),
        ("unfamiliar_share", 0, 0.2, {"abs": 0.0251}),
        ("unfamiliar_share", 0, 1, {"abs": 0.0501}),
        ("slope", 0.4, 1.2, {"abs": 0.0501}),
        ("slope", 0.2, 2, {"abs": 0.2001}),
        ("intercept", -1, 1, {"abs": 0.125}),
        ("intercept", -2, 2, {"abs": 0.25}),
        ("group_rise", 0.25, 2, {"abs": 0.25}),
    ],
)
@given(st.floats(0, 1))
def test_a_number_returns_within_its_step(name, low, high, within, position):
    value = low + position * (high - low)
    assert getattr(returned(**{"group": 0, name: value}), name) == pytest.approx(value, **within)


@given(st.floats(0, 1))
def test_the_dropped_share_is_rounded_up(share):
    assert returned(dropped_share=share).dropped_share == min(
        rung for rung in (0, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1) if rung >= share * (1 - 1e-9)
    )


@thorough
@given(st.sampled_from(METRICS.names), st.floats(0.0005, 1), st.floats(0, 1))
def test_a_rate_returns_within_half_a_point_and_closer_when_small(kind, limit, estimate):
    back = returned(kind=kind, limit=limit, reference_error=limit / 2, estimated_error=estimate)
    assert (back.kind, back.absolute) == (kind, False)
    for sent, got in ((limit, back.limit), (estimate, back.estimated_error)):
        step = 0.001 if sent < 0.01 else 0.0025 if sent < 0.04 else 0.005 if sent < 0.1 else 0.01
        assert got == pytest.approx(sent, abs=0.5001 * step)


@thorough
@given(st.floats(-4.98, 4.98), st.floats(-1.2, 1.98))
def test_an_absolute_error_returns_in_any_scale(decades, decades_above_limit):
    limit = 10**decades
    estimate = limit * 10**decades_above_limit
    back = returned(absolute=True, limit=limit, reference_error=limit / 2, estimated_error=estimate)
    assert back.absolute
    assert back.limit == pytest.approx(limit, rel=0.025)
    is_near = 0.25 < estimate / limit < 7
    assert back.estimated_error == pytest.approx(estimate, rel=0.025 if is_near else 0.08)


@thorough
@given(st.floats(0, 0.95), st.floats(0, 10))
def test_reference_and_observed_error_return_as_multiples_of_the_limit(reference, observed):
    back = returned(absolute=True, limit=1, reference_error=reference, observed_error=observed)
    assert back.reference_error == pytest.approx(reference, abs=0.0201 if reference > 0.78 else 0.0751)
    within = {"abs": 0.02501} if 0.6 < observed < 1.2 else {"abs": 0.1001, "rel": 0.18}
    assert back.observed_error == pytest.approx(observed, **within)


@thorough
@given(st.booleans(), st.floats(0.01, 1), st.lists(st.floats(0, 1), min_size=3, max_size=3).map(sorted))
def test_the_interval_is_rounded_outwards(absolute, limit, errors):
    low, estimate, high = errors
    sent = {"error_low": low, "estimated_error": estimate, "error_high": high}
    decoded = decode(code_of(absolute=absolute, limit=limit, reference_error=0, **sent))
    back = decoded.reading
    assert back.error_low <= low + 1e-8
    assert back.error_high >= high - 1e-8 or decoded.saturated["error_high"] == "at least"
    least = 0.05 * max(back.estimated_error, back.limit)
    assert back.estimated_error - back.error_low <= max(2 * (back.estimated_error - low), least) + 1e-8
    assert back.error_high - back.estimated_error <= max(2 * (high - back.estimated_error), least) + 1e-8


@pytest.mark.parametrize(
    ("name", "value", "bound", "shown"),
    [
        ("serial", 10**6, "at least", MAX_SERIAL),
        ("sessions", 10**9, "at least", 8_372_224),
        ("measure", 30, "at least", 7),
        ("suspect", 5000, "at least", 408),
        ("group", 40, "at least", 17),
        ("group_rise", -2, "at most", 0),
        ("divergence", float("inf"), "at least", 50),
        ("slope", -1, "at most", 0),
        ("intercept", 9, "at least", 3),
        ("limit", 1e9, "at least", 1e5),
        ("limit", 1e-9, "at most", 1e-5),
        ("estimated_error", 1e9, "at least", 115),
        ("observed_error", 1e9, "at least", 20),
    ],
)
def test_a_value_out_of_range_saturates_visibly(name, value, bound, shown):
    decoded = decode(
        code_of(FAULTY, **{"absolute": True, "limit": 1, "group": 0, "group_rise": 1, name: value})
    )
    assert (getattr(decoded.reading, name), decoded.saturated[name]) == (shown, bound)


def test_a_value_short_of_the_last_rung_does_not_claim_to_be_beyond_it():
    decoded = decode(code_of(divergence=49))
    assert (decoded.reading.divergence, decoded.saturated) == (30, {})


def test_a_device_that_knows_nothing_has_a_code():
    assert decode(encode(Reading(divergence=float("nan")))).reading == Reading()


def test_an_alarm_raised_again_counts_as_raised():
    assert returned(acknowledged=("harm", "coverage")).acknowledged == ("coverage",)


def test_a_device_number_is_never_shortened_into_another():
    with pytest.raises(NightroundError, match="device number"):
        code_of(device=MAX_DEVICE + 1)
