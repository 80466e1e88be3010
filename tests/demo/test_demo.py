import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def story():
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "nightround", "demo"]
        environment = {**os.environ, "TMPDIR": scratch}
        told = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=scratch)
        assert (told.returncode, told.stderr) == (0, "")
        assert not any(Path(scratch).iterdir())
    return told.stdout


def test_the_screen_goes_from_ok_to_alert_and_names_the_thermometer(story):
    assert re.findall(r"^NIGHTROUND .* (\w+)$", story, re.MULTILINE) == ["OK", "ALERT"]
    assert 'Input "temp" is above its usual range.' in story


def test_the_true_error_lies_in_each_interval(story):
    intervals = re.findall(r"Estimated error +\d+% \((\d+)-(\d+)\)", story)
    truths = re.findall(r"wrong for (\d+)%", story)
    assert len(truths) == 2
    for (low, high), truth in zip(intervals, truths, strict=True):
        assert int(low) <= int(truth) <= int(high)


def test_the_miscopied_code_reads_back_as_the_screen_showed_it(story):
    *_, shown, read_back = re.findall(r"1:  ([\w ]+)\n +2:  ([\w ]+)", story)
    (copy,) = re.findall(r'decode "(.*)"', story)
    assert read_back == shown
    assert copy.upper() != " ".join(shown)


def test_the_study_is_credited_in_its_own_words(story):
    credit = "Data obtained from http://hbiostat.org/data courtesy of the Vanderbilt University Department of"
    assert f"{credit} Biostatistics" in " ".join(story.split())
