"""What differs between causes is asked of the cause, so that a new one is a single file."""

import ast
from pathlib import Path

import reactor
from reactor.causes import ALL_RULES
from reactor.model.notices import Cause


def is_a_cause(node):
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "Cause"


def lines_that_test_for_a_cause(source):
    tests = (ast.Compare, ast.MatchValue)
    found = (node for node in ast.walk(ast.parse(source)) if isinstance(node, tests))
    return [node.lineno for node in found if any(map(is_a_cause, ast.walk(node)))]


def test_every_cause_has_its_rules():
    assert [cause for cause, _ in ALL_RULES] == list(Cause)


def test_nothing_outside_the_package_tests_which_cause_it_has():
    assert lines_that_test_for_a_cause("x = one.cause in (Cause.DRAIN, Cause.CORDON)") == [1]
    package = Path(reactor.__file__).parent
    outside = (path for path in package.rglob("*.py") if path.parent != package / "causes")
    found = {path.name: lines_that_test_for_a_cause(path.read_text()) for path in outside}
    assert {name: lines for name, lines in found.items() if lines} == {}
