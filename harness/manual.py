"""The console blocks of the docs, to compare with what the commands really print."""

import re
from contextlib import suppress

from harness.chart import ROOT, succeeded
from reactor.lab.processes import wait_for
from reactor.lab.programs import LabError

ONLY_READS = re.compile(r" (survey|check|events|history|--dry-run)\b")
# What differs from run to run: ids, pods' and nodes' suffixes, dates and figures.
VARYING = (
    r"\b[0-9a-f]{32}\b|-[0-9a-z]{8,10}-[0-9a-z]{5}\b|kwok-[-0-9a-z]+|LAST DEPLOYED.*|\d+(\.\d+)?"
)


def steps(name):
    """Each command, with the lines that the page shows under it."""
    page = (ROOT / "docs" / name).read_text().replace("\\\n", "")
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            yield command, [line for line in shown if line.strip() not in ("", "...")]


def not_printed(shown, output):
    def steady(line):
        return re.sub(VARYING, "#", line).split()

    printed = map(steady, output.splitlines())
    return [line for line in shown if steady(line) not in printed]  # which also checks the order


def run_as_a_reader(run, command, shown):
    """A reader gives the cluster a moment, and looks again."""
    results = []

    def looks_right():
        results.append(run(command))
        return not not_printed(shown, results[-1].stdout) or not ONLY_READS.search(command)

    with suppress(LabError):
        wait_for(looks_right, command, 30)
    output = succeeded(results[-1])
    print(f"$ {command}\n{output}")
    assert not_printed(shown, output) == []
    return output
