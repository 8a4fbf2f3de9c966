"""Runs one of the machine's tools to its end."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from reactor.lab.processes import clean_environment
from reactor.lab.programs import LabError


def run(*command: str | Path, environment: Mapping[str, str] | None = None) -> str:
    result = subprocess.run(
        command,
        env=clean_environment(environment),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        raise LabError(f"{Path(command[0]).name} failed: {' '.join(result.stderr.split())[-600:]}")
    return result.stdout.strip()
