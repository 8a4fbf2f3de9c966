import re

import pytest
import yaml

from harness.chart import ROOT
from reactor import __version__
from reactor.causes import NOTICE_CAUSES
from reactor.cli import reactor
from reactor.config import GROUPS
from reactor.config.options import options_of
from reactor.model.notices import Cause
from reactor.model.policy import LABELS
from tests.reference import TABLES, up_to_date

PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")),
    *sorted((ROOT / "docs").glob("*.md")),
]


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize("name", TABLES)
def test_the_reference_tables_equal_the_code(name):
    assert page(name) == up_to_date(name), "run .venv/bin/python -m tests.reference"


def test_every_label_is_in_the_table_of_labels():
    labels = page("labels.md")
    documented = set(re.findall(r"^\| `reactor/([-a-z]+)`", labels, re.MULTILINE))
    assert documented | {
        f"on-{cause}" for cause in (*NOTICE_CAUSES, Cause.WAVE, Cause.EVICTION, Cause.NODE_LOST)
    } == set(LABELS)


def test_every_cause_is_explained():
    assert [cause for cause in Cause if f"`{cause}`" not in page("causes.md")] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [path.name for path in PAGES[1:] if f"{path.name})" not in readme] == []


@pytest.mark.parametrize(
    "name", ["walkthrough.md", "install.md", "labels.md", "causes.md", "slow-starters.md"]
)
def test_the_main_path_needs_no_word_of_budgets_offers_or_restart(name):
    prose = re.sub(r"\]\(.*?\)", "", page(name))
    assert re.findall(r"(?i)budget|\boffers\b|\ban offer\b|method=restart|`restart`", prose) == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_commands_have_the_flags_that_they_are_shown_with(path):
    text = path.read_text()
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert [link for link in links if not (path.parent / link).exists()] == []
    for page_name, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", text):
        target = (path.parent / page_name).read_text() if page_name else text
        headings = re.findall(r"^#+ (.*)", target.lower(), re.MULTILINE)
        assert anchor in [re.sub(r"[^- \w]", "", one).replace(" ", "-") for one in headings]
    commands = "|".join(reactor.commands)
    for command, rest in re.findall(
        rf"\breactor ({commands})\b([^`\n|#]*)", text.replace("\\\n", "")
    ):
        known = {flag for option in reactor.commands[command].params for flag in option.opts}
        assert set(re.findall(r"(?<= )--[-a-z]+", rest)) <= known | {"--help"}


def test_the_charts_settings_and_version_are_the_codes():
    chart = ROOT / "helm" / "reactor"
    values = yaml.safe_load((chart / "values.yaml").read_text())["settings"]
    defaults = {option.name: option.default for group in GROUPS for option in options_of(group)}
    assert values.pop("dryRun") is False
    for key, value in values.items():
        name = re.sub(r"[A-Z]", lambda letter: f"_{letter[0].lower()}", key)
        assert (value if isinstance(value, list) else str(value)) == defaults[name]
    assert yaml.safe_load((chart / "Chart.yaml").read_text())["appVersion"] == __version__
