"""An earlier release's files, from this clone's history."""

import io
import subprocess
import tarfile

from harness.chart import ROOT

COMMITS = {"0.1.0": "b2cdfe6", "0.2.0": "802fd8c", "0.3.0": "74c3240"}


def unpack(commit, folder):
    # Beside real nodes, the tests may run as another user than the clone's owner.
    command = ["git", f"--git-dir={ROOT / '.git'}", "archive", commit]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder
