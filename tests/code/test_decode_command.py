import json
import os
import pty
import subprocess
import sys

import pytest
from click.testing import CliRunner

from nightround.bundle.manifest import MANIFEST, Manifest
from nightround.cli import cli
from nightround.report.code import lines_of
from tests.support.paper import EVENTFUL, FAULTY, code_of

CODE = code_of(FAULTY)


def decode(*arguments, typed=None):
    return CliRunner().invoke(cli, ["decode", *map(str, arguments)], input=typed)


def test_json_holds_the_report_in_natural_units():
    result = decode("--json", *CODE.replace("CJTW", "CTJW").lower().split("-"))
    expected = {"ok": True, "corrected": 2, "level": "ALERT", "alarms": ["harm", "novelty"], "device": 1042}
    expected |= {"serial": 38, "sessions": 412, "estimated_error": 0.41, "suspect": 5, "code": CODE}
    assert result.exit_code == 0
    assert expected.items() <= json.loads(result.stdout).items()


def test_the_text_shows_corrections_and_fits_a_terminal():
    screen = decode(CODE.replace("CJTW", "CJ?W")).stdout
    assert "line 1, group 2: CJ?W should be CJTW" in screen
    assert "41% (35% to 47%)" in screen
    assert screen.isascii()
    assert max(map(len, screen.splitlines())) <= 80


def test_sudo_is_shown_by_range():
    assert "SUDO mixed           0.3-0.7" in decode(code_of(sudo=FAULTY.sudo)).stdout


def test_a_saturated_value_is_worded_as_a_bound():
    assert "at least 50x the reference" in decode(code_of(divergence=900)).stdout


def test_each_input_line_gets_its_own_answer():
    result = decode("-", "--json", typed=f"{CODE}\r\n\n{CODE[:40]}\r".encode() + b"\xff\n" + CODE.encode())
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert [answer["ok"] for answer in answers] == [True, False, False, True]
    assert "Check line 2" in answers[1]["problem"]
    assert result.exit_code == 1


def test_empty_input_is_no_success():
    assert decode("-", typed="").exit_code == 1


@pytest.mark.parametrize("typed", [f"{CODE[:29]}\n{CODE[30:]}\n", f"{CODE}\n"])
def test_the_prompt_takes_two_lines_or_one(typed):
    assert "The copy is correct." in decode(typed=typed).stdout


def test_the_prompt_asks_for_a_third_line_where_the_code_has_one():
    answer = decode("--json", typed="\n".join(lines_of(code_of(EVENTFUL))) + "\n").stdout
    (episode,) = json.loads(answer.splitlines()[-1])["episodes"]
    assert (episode["first_session"], episode["sessions"]) == (303, 108)


def test_at_a_terminal_only_the_line_at_fault_is_asked_for_again():
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{CODE[:29]}\n{CODE[40:]}\n{CODE[30:]}\n".encode())
    command = [sys.executable, "-m", "nightround", "decode"]
    result = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (result.stderr.count("Line 1:"), result.stderr.count("Line 2:")) == (1, 2)
    assert "The copy is correct." in result.stdout


def test_decoding_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "nightround", "decode", CODE]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "reedsolo" in imports
    assert "numpy" not in imports
    assert "pydantic" not in imports


@pytest.fixture
def tag(tmp_path):
    """Writes the manifest of a model with two outputs into `tmp_path`."""
    model = {"file": "model.onnx", "inputs": {}, "outputs": {}}
    outputs = [
        {"name": "falls", "kind": "classification", "width": 2, "tolerance": 0.05},
        {"name": "speed", "kind": "regression", "width": 1, "tolerance": 0.05, "unit": "m/s"},
    ]
    manifest = Manifest(
        name="gait",
        inputs=[{"name": "x", "shape": [2], "channel_names": ["left", "right"]}],
        outputs=outputs,
        metrics=[
            {"output": each["name"], "kind": "error", "tolerance": 0.05, "reference": 0.28}
            for each in outputs
        ],
        groups=["F", "M"],
        columns={},
        certified=model,
        verifiers=[model],
        pool=11,
        sessions_between_false_alarms=10_000,
        divergence_limit=None,
        advice={},
        sudo=None,
    ).sealed({})
    (tmp_path / MANIFEST).write_text(manifest.model_dump_json())
    return manifest.tag


def test_with_the_bundle_names_replace_indexes(tmp_path, tag):
    code = code_of(FAULTY, bundle_tag=tag, measure=1, absolute=True, suspect=1, group=0, group_rise=1.4)
    answer = json.loads(decode(code, "--bundle", tmp_path, "--json").stdout)
    assert (answer["measure"], answer["suspect"], answer["group"]) == ("speed", "right", "F")
    assert 'absolute error, "speed", in m/s' in decode(code, "--bundle", tmp_path).stdout


def test_another_bundle_is_refused(tmp_path, tag):
    result = decode(code_of(bundle_tag=f"{int(tag, 16) ^ 1:04X}"), "--bundle", tmp_path)
    assert result.exit_code == 1
    assert f"--bundle names {tag}" in result.stdout
