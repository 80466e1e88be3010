"""The examples of the integration guide and of the protocol's page, run as they are written."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from nightround.service.control.requests import read_request
from nightround_client import protocol
from tests.support import bundles
from tests.support.daemon import Daemon

DOCS = Path(__file__).parents[2] / "docs"
AROUND_C = """{example}
int main(int count, char **arguments) {{
    const float features[4] = {{37, 80, 120, 60}}, probabilities[2] = {{0.7685f, 0.2315f}};
    nightround_monitor monitor;
    nightround_init(&monitor, arguments[count - 1]);
    report_visit(&monitor, features, probabilities);
    nightround_destroy(&monitor);
}}
"""
AROUND_CPP = """#include "nightround.h"
int main(int count, char **arguments) {{
    const float features[4] = {{37, 80, 120, 60}}, probabilities[2] = {{0.7685f, 0.2315f}};
    nightround::Monitor monitor(arguments[count - 1]);
    {example}
}}
"""


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guide")
    with Daemon(bundles.build(folder, 'groups = ["F", "M"]').folder, folder) as running:
        yield running


def verified(daemon):
    sessions = daemon.settle()["sessions"]
    assert sessions["dropped"] == 0
    return sessions["verified"]


def test_the_python_examples(daemon, monkeypatch):
    monkeypatch.setattr(protocol, "DEFAULT_SOCKET", str(daemon.socket))
    before, (x, y) = verified(daemon), bundles.patients(11)
    model = bundles.certified_output
    names = {"model": model, "x": x[0], "outputs": model(x), "outcomes": y, "patient_id": 20417}
    for example in examples("application-developer.md", "python"):
        exec(example, names)
    assert verified(daemon) == before + 1
    assert (names["reply"].ok, names["reply"].repeated) == (True, False)
    assert daemon.monitor.send_outcomes(model(x), y).result().repeated
    assert not daemon.monitor.send_outcomes(model(x[:3]), y[:3]).result().ok


@pytest.mark.parametrize(
    ("language", "compiler", "around"), [("c", "cc", AROUND_C), ("cpp", "c++", AROUND_CPP)], ids=["c", "cpp"]
)
def test_the_compiled_examples(daemon, compile_application, tmp_path, language, compiler, around):
    [example] = examples("application-developer.md", language)
    (source := tmp_path / f"example.{language}").write_text(around.format(example=example))
    before = verified(daemon)
    subprocess.run([compile_application(compiler, source), daemon.socket], check=True)
    assert verified(daemon) == before + 1


def test_the_packets_are_those_that_the_client_sends():
    [example] = examples("formats/protocol.md", "text")
    opening, end = (bytes.fromhex(re.sub("#.*", "", packet)) for packet in example.split("\n\n"))
    body = b"".join(protocol.encode_record(np.float32([1, 2]), np.float32(0.5)))
    assert (opening, end) == (protocol.encode_open("F"), protocol.encode_end(len(body)) + body)


def test_the_daemon_can_read_the_requests():
    [example] = examples("formats/protocol.md", "json")
    assert [read_request(line).command for line in example.splitlines()] == ["acknowledge", "outcomes"]
