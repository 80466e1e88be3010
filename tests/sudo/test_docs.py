"""The examples on the pages of both published methods, and in their docstrings, run as they are written."""

import doctest
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from nightround.cli import cli
from nightround.stats.revision import reviser
from nightround.stats.sudo import procedure
from tests.support import bundles

METHODS = Path(__file__).parents[2] / "docs/methods"


@pytest.mark.parametrize(("page", "module"), [("sudo.md", procedure), ("revision.md", reviser)])
def test_the_python_examples(page, module):
    for result in (doctest.testfile(str(METHODS / page), module_relative=False), doctest.testmod(module)):
        assert result.failed == 0 < result.attempted


@pytest.mark.parametrize("page", ["sudo.md", "revision.md"])
def test_the_commands(page, tmp_path, monkeypatch):
    bundles.build(tmp_path)
    monkeypatch.chdir(tmp_path)
    x, y = bundles.patients(200)
    np.savez("field.npz", x=x, y=y)
    commands = re.findall(r"^nightround (.*)", (METHODS / page).read_text(), re.MULTILINE)
    assert {CliRunner().invoke(cli, shlex.split(command)).exit_code for command in commands} == {0}
