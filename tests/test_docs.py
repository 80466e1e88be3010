"""The manual and the commands must not drift apart."""

import re
import shlex
from pathlib import Path

import click
import pytest

from nightround.cli import cli

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
REPORT_NOTHING = {"demo", "run", "init"}


def commands_below(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_below(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands_below(cli))


def invocations(text):
    """Each line that calls a command, as the command and its arguments."""
    for line in re.findall(r"^[ $]*(?:sudo )?nightround (.*)", text.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(re.split(r" [|<>&#]", line)[0])
        name = next(name for name in (" ".join(words[:2]), words[0]) if name in COMMANDS)
        yield COMMANDS[name], words[len(name.split()) :]


def check_options_exist(text):
    for command, arguments in invocations(text):
        command.make_parser(click.Context(command)).parse_args(arguments)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_an_example_and_is_in_the_manual(name):
    example = COMMANDS[name].help.partition("Example")[2]
    assert f"nightround {name}" in example
    check_options_exist(example)
    assert any(f"nightround {name}" in page.read_text() for page in PAGES)


@pytest.mark.parametrize("name", sorted(name for name in COMMANDS.keys() - REPORT_NOTHING if " " not in name))
def test_a_command_that_reports_has_json(name):
    assert any("--json" in parameter.opts for parameter in COMMANDS[name].params)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_and_commands_exist(page):
    text = page.read_text()
    check_options_exist("\n".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL)))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in ROOT.glob("docs/**/*.md") if str(page.relative_to(ROOT)) not in readme] == []
