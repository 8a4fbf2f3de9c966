import re

import pytest

from harness.chart import ROOT
from harness.forked import run_cli
from tests.compatibility.surface import RELEASED, SURFACE, defaults

# Changed on purpose. CHANGELOG.md says how to keep the earlier ones.
NEW_DEFAULTS = {
    "REACTOR_METHOD": "auto",
    "REACTOR_FENCE_TAINT": "auto",
    "REACTOR_SCALE_DOWN_AFTER": "auto",
}


def flags_that_the_changelog_removes():
    rows = re.findall(
        r"^\| ((?:`\w+`,? )+)\| (`-.*) \|$", (ROOT / "CHANGELOG.md").read_text(), re.M
    )
    return {
        f"{command} {flag}"
        for commands, flags in rows
        for command in re.findall(r"\w+", commands)
        for flag in re.findall(r"`(-[-a-z]+)`", flags)
    }


def test_the_changelog_removes_no_flag_that_is_still_there():
    assert flags_that_the_changelog_removes() & set(SURFACE["flags"]()) == set()


@pytest.mark.parametrize("version", RELEASED)
@pytest.mark.parametrize("part", SURFACE)
def test_every_released_name_is_still_there(part, version):
    gone = set(RELEASED[version][part]) - set(SURFACE[part]())
    assert gone - flags_that_the_changelog_removes() == set()


@pytest.mark.parametrize("version", RELEASED)
def test_every_released_variable_keeps_its_default(version):
    assert (RELEASED[version]["settings"] | NEW_DEFAULTS).items() <= defaults().items()


@pytest.mark.parametrize(
    ("variable", "value"),
    [("TIMEOUT", "soon"), ("NAMESPACE", "a,B_"), ("LOG_LEVEL", "loud"), ("DRY_RUN", "perhaps")],
)
def test_a_variable_is_read_as_its_flag_is(variable, value):
    environment = {"REACTOR_KUBECONFIG": "/nonexistent", f"REACTOR_{variable}": value}
    assert run_cli("run", environment=environment).returncode == 2


def test_the_python_entry_points_are_still_there():
    import reactor
    from reactor.cli import main

    assert callable(main)
    assert run_cli("--version").stdout == f"reactor {reactor.__version__}\n"
