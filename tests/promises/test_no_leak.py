"""Marked values go in, and must come out in no file, no write and no output, in any encoding."""

import base64
import os
import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from onnx import compose, parser

from tests.support import bundles
from tests.support.daemon import Daemon

MARKED_INPUT = np.float32([37.135792, 81.246803, 119.975313, 61.864201])
MARKED_OUTPUT = np.float32([0.3141592, 0.6858408])
MARKED_INDEX = 87654320
MARKED_NAME = "Zenobia-Quux-1931"

# onnxruntime quotes an index that is out of range, in its exception and on standard error.
LOOKUP = """
<ir_version: 8, opset_import: ["": 17]>
lookup (float[N, 4] raw) => (float[N, 4] x) {
    length = Constant<value = int64[1] {1000}>()
    zeros = ConstantOfShape(length)
    index = Cast<to = 7>(raw)
    found = Gather(zeros, index)
    x = Add(raw, found)
}
"""
PLANTED_LEAKS = """
import base64, socket, sys, tempfile
from nightround.service.ingest.backlog import Backlog
socket.socket(socket.AF_INET).close()
add = Backlog.add
def leaky(self, session):
    with tempfile.TemporaryFile() as soon_deleted:
        soon_deleted.write(base64.b64encode(b"x" + bytes(session.body)))
    print(session.group, file=sys.stderr, flush=True)
    return add(self, session)
Backlog.add = leaky
"""

pytestmark = pytest.mark.skipif(
    not shutil.which("strace") or os.geteuid() != 0,
    reason="needs strace, and root to read what a process that forbids dumps has written",
)


def spellings():
    numbers = [*MARKED_INPUT.tolist(), *MARKED_OUTPUT.tolist(), float(MARKED_INDEX)]
    texts = [MARKED_NAME, MARKED_NAME.lower(), *(f"{number:.12e}"[:8] for number in numbers)]
    texts += [f"{number:.12f}"[:8] for number in numbers]
    plain = [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
    plain += [struct.pack(form, number) for number in numbers for form in ("<f", ">f", "<d", ">d")]
    plain += [struct.pack("<q", MARKED_INDEX), MARKED_INPUT.tobytes(), MARKED_OUTPUT.tobytes()]
    in_hex = [spell(each.hex()).encode() for each in plain for spell in (str.lower, str.upper)]
    in_base64 = [base64.b64encode(each[skip:])[:-4] for each in plain if len(each) > 10 for skip in range(3)]
    return {*plain, *in_hex, *in_base64}


def marks_in(blobs):
    marks = spellings()
    return {name for name, data in blobs.items() if any(mark in data for mark in marks)}


def send_marked_sessions(daemon):
    def altered(value):
        return np.float32([MARKED_INPUT[0], value, *MARKED_INPUT[2:]])

    for group, x, output in [
        ("F", MARKED_INPUT, MARKED_OUTPUT),  # alone in the open pool when first saved
        (MARKED_NAME, MARKED_INPUT, MARKED_OUTPUT),
        ("F", altered(MARKED_INDEX), MARKED_OUTPUT),
        ("F", altered(np.nan), MARKED_OUTPUT),
        ("F", MARKED_INPUT[:3], MARKED_OUTPUT),
        ("F", {MARKED_NAME: MARKED_INPUT, "other": MARKED_INPUT}, MARKED_OUTPUT),
        ("F", MARKED_INPUT, {MARKED_NAME: MARKED_OUTPUT[0], "other": MARKED_OUTPUT[1]}),
        ("F", MARKED_INPUT, MARKED_INPUT[:2]),
    ]:
        daemon.send([x], [output], [group])
    with daemon.connect() as connection:
        connection.send(MARKED_NAME.encode() + MARKED_INPUT.tobytes())
    daemon.settle()
    x, _ = bundles.patients(60)
    daemon.send(x, bundles.certified_output(x), ["M"] * 60)
    return daemon.settle()


def send_marked_outcomes(daemon):
    x, y = bundles.patients(21)
    good = {
        "certified": [MARKED_OUTPUT.tolist(), *bundles.certified_output(x).tolist()],
        "observed": [1, *y.tolist()],
    }
    assert daemon.ask("outcomes", **good)["ok"]
    replies = [
        daemon.ask("outcomes", **(good | spoilt))
        for spoilt in (
            {"certified": MARKED_NAME},
            {"certified": [MARKED_INPUT.tolist()] * 22},
            {"observed": [MARKED_NAME] * 22},
            {"groups": [MARKED_NAME] * 22},
            {"groups": [{MARKED_NAME: MARKED_INDEX}] * 22},
            {MARKED_NAME: MARKED_INDEX},
        )
    ]
    assert not any(reply["ok"] for reply in replies)
    return repr(replies)


class Run:
    """All that a daemon, its workers and the commands wrote, with an empty home and a bare environment."""

    def __init__(self, bundle, folder, prelude=""):
        (home := folder / "device" / "home").mkdir(parents=True)
        calls = "trace=%network,write,writev,pwrite64,pwritev,pwritev2"
        strace = [
            "strace",
            "-f",
            "--seccomp-bpf",
            "-y",
            "-xx",
            "-s",
            "10000000",
            "-e",
            calls,
            "-o",
            folder / "trace",
        ]
        environment = {
            "HOME": str(home),
            "TMPDIR": str(home),
            "PATH": os.defpath,
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        with Daemon(bundle.folder, home.parent, env=environment, prefix=strace, prelude=prelude) as daemon:
            self.status = send_marked_sessions(daemon)
            self.outputs = {"replies": send_marked_outcomes(daemon).encode()}
            table = (
                f"certified,observed,group\n{MARKED_OUTPUT[1]},{MARKED_NAME},{MARKED_NAME}\n"
                + "0.5,1,F\n" * 11
            )
            for command in (
                ["status"],
                ["status", "--json"],
                ["audit"],
                ["audit", "--json"],
                ["outcomes", "-"],
            ):
                said = daemon.cli(*command, stdin=table)
                self.outputs[" ".join(command)] = (said.stdout + said.stderr).encode()
            assert daemon.stop() == 0
        self.home, self.state = home, daemon.state
        self.files = {path: path.read_bytes() for path in home.parent.rglob("*") if path.is_file()}
        trace = (folder / "trace").read_text()
        self.socket_families = set(re.findall(r"\bsocket(?:pair)?\((\w+)", trace))
        self.written = {}
        for target, data in re.findall(r"\bp?write\w*\(\d+<([\\x\w]+)>(.*)", trace):
            if not (path := _unescape(target).decode()).startswith(
                ("socket:", "pipe:", "anon_inode:", "/dev/null")
            ):
                self.written[Path(path)] = self.written.get(Path(path), b"") + _unescape(data)


def _unescape(text):
    return bytes.fromhex("".join(re.findall(r"\\x(..)", text)))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    quoting = compose.merge_models(parser.parse_model(LOOKUP), bundles.logistic_model(), [("x", "x")])
    return bundles.build(tmp_path_factory.mktemp("ward"), 'groups = ["F", "M"]', verifiers=[quoting])


@pytest.fixture(scope="module")
def run(bundle, tmp_path_factory):
    return Run(bundle, tmp_path_factory.mktemp("run"))


def test_the_marked_sessions_reached_every_kind_of_failure(run):
    assert run.status["sessions"]["verified"] == 61
    causes = {"unknown_group", "model_failed", "sensor_fault", "wrong_input", "wrong_output", "garbled"}
    assert set(run.status["sessions"]["dropped_by_cause"]) == causes


def test_no_mark_is_in_any_file_or_output(run):
    assert marks_in(run.files | run.outputs) == set()


def test_no_mark_was_ever_written_even_to_a_file_since_deleted(run):
    assert run.state / "nightround.db-journal" in run.written
    assert marks_in(run.written) == set()


def test_nothing_is_written_outside_the_state_folder(run):
    assert not any(run.home.iterdir())
    others = {path.name for path in run.written if path.parent != run.state}
    assert others <= {"journal.txt", "oom_score_adj"}


def test_no_network_socket_is_made(run):
    assert run.socket_families == {"AF_UNIX"}


def test_planted_leaks_are_found(bundle, tmp_path):
    leaky = Run(bundle, tmp_path, PLANTED_LEAKS)
    assert "journal.txt" in {path.name for path in marks_in(leaky.files)}
    assert leaky.home in {path.parent for path in marks_in(leaky.written)}
    assert "AF_INET" in leaky.socket_families
