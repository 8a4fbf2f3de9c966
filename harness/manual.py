"""The console blocks of the docs, to compare with what the commands really print."""

import re

from harness.chart import ROOT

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
