"""Rules that keep the extension points open and the names searchable, checked on the source itself."""

import ast
import inspect
from collections import defaultdict
from pathlib import Path

import pytest

from nightround.alarms import ALARMS
from nightround.metrics import METRICS
from nightround.modalities import MODALITIES
from nightround.tasks import TASKS

ROOT = Path(__file__).parents[2]
SOURCES = {
    path.relative_to(ROOT): ast.parse(path.read_text())
    for folder in ("client", "daemon", "deploy", "fleet", "models")
    for path in (ROOT / folder).rglob("*.py")
    if "build" not in path.relative_to(ROOT).parts
}
KINDS = [
    kind
    for table in (TASKS, METRICS, MODALITIES, ALARMS)
    for kind in table
    if kind.__module__.startswith("nightround.")
]


def compared(node):
    """The expressions that this node tests something against."""
    match node:
        case ast.Compare(
            ops=[ast.In() | ast.NotIn()], comparators=[ast.Tuple(elts) | ast.List(elts) | ast.Set(elts)]
        ):
            return elts
        case ast.Compare(ops=[ast.In() | ast.NotIn()]):
            return (
                [node.left] if isinstance(node.left, ast.Attribute) else []
            )  # text may be any mapping's key
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.MatchValue(value) | ast.MatchClass(value):
            return [value]
        case ast.Call(ast.Name("isinstance" | "issubclass"), [_, classes]):
            return [each for each in ast.walk(classes) if isinstance(each, ast.Name)]
    return []


def lines_that_test_for(kind, tree):
    spellings = {repr(kind.name), kind.__name__, f"{kind.__name__}.name"}
    return sorted(
        {node.lineno for node in ast.walk(tree) for each in compared(node) if ast.unparse(each) in spellings}
    )


@pytest.mark.parametrize(
    "code",
    [
        "task.name == 'regression'",
        "kind not in ('multilabel', 'regression')",
        "name != Regression.name",
        "Regression.name in names",
        "isinstance(task, Multilabel | Regression)",
        "match kind:\n case 'regression': pass",
    ],
)
def test_the_scan_sees_each_way_of_testing_for_a_kind(code):
    assert lines_that_test_for(TASKS["regression"], ast.parse(code))
    assert not lines_that_test_for(TASKS["classification"], ast.parse(code))


def test_no_code_outside_a_kinds_own_file_tests_for_it():
    comparisons = {
        path: ast.Module([node for node in ast.walk(tree) if compared(node)], [])
        for path, tree in SOURCES.items()
    }
    found = [
        f"{path}:{line} {kind.name}"
        for kind in KINDS
        for path, tree in comparisons.items()
        if path.parts[-2:]
        != Path(inspect.getfile(kind)).parts[-2:]  # a modality has a file in the office too
        for line in lines_that_test_for(kind, tree)
    ]
    assert not found, "\n".join(sorted(found))


def test_no_class_name_is_used_twice():
    homes = defaultdict(list)
    for path, tree in SOURCES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path))
    repeated = [f"{name}: {' '.join(paths)}" for name, paths in homes.items() if len(paths) > 1]
    assert not repeated, "\n".join(repeated)
