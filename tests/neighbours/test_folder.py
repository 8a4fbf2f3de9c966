"""What make test-neighbours says about a folder. These need none of the programs."""

import os
import subprocess
import sys

from harness.chart import ROOT


def look_into(folder):
    return subprocess.run(
        [sys.executable, "-m", "harness.neighbours"],
        cwd=ROOT,
        env=os.environ | {"NEIGHBOURS": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_folder_without_programs_fails(tmp_path):
    for folder in ("", tmp_path):
        result = look_into(folder)
        assert (result.returncode, result.stdout.count("Skipping")) == (1, 7)
        assert "NEIGHBOURS=/folder" in result.stderr


def test_one_program_is_enough_and_what_the_others_lack_is_named(tmp_path):
    for program in ("cluster-autoscaler/cluster-autoscaler", "keda/keda"):
        (tmp_path / program).parent.mkdir()
        (tmp_path / program).touch(0o755)

    result = look_into(tmp_path)

    assert result.returncode == 0
    assert "Found Cluster Autoscaler" in result.stdout
    assert f"Skipping KEDA: there is no {tmp_path}/keda/crds" in result.stdout
