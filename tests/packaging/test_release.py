"""What `make release` packages. `make test-compose` builds its image."""

import subprocess
import zipfile

import pytest

from harness.chart import ROOT, succeeded
from reactor import __version__
from reactor.lab.processes import clean_environment
from reactor.lab.programs import program


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=ROOT, **options)


@pytest.mark.lab
@pytest.mark.parametrize("registry", ["registry.test:5000/team", "registry.test:5000/team/"])
def test_the_packaged_chart_runs_the_image_of_the_named_registry(tmp_path, registry):
    helm = program("helm")

    succeeded(
        run("make", "release-chart", f"REGISTRY={registry}", f"HELM={helm}", f"DIST={tmp_path}")
    )

    chart = tmp_path / f"reactor-{__version__}.tgz"
    rendered = succeeded(run(helm, "template", chart, env=clean_environment()))
    images = {line.split()[-1].strip('"') for line in rendered.splitlines() if " image: " in line}
    assert images == {f"registry.test:5000/team/reactor:{__version__}"}


def test_the_wheel_has_the_package_and_nothing_else(tmp_path):
    succeeded(run("make", "release-wheel", f"DIST={tmp_path}"))

    with zipfile.ZipFile(tmp_path / f"reactor-{__version__}-py3-none-any.whl") as wheel:
        folders = {name.partition("/")[0] for name in wheel.namelist()}
    assert folders == {"reactor", f"reactor-{__version__}.dist-info"}


@pytest.mark.parametrize("registry", ["", "https://registry.test", "registry.test/Team", "a|b"])
def test_a_bad_registry_is_refused_before_anything_is_built(tmp_path, registry):
    result = run("make", "release", f"REGISTRY={registry}", f"DIST={tmp_path}")

    assert result.returncode != 0
    assert "such as REGISTRY=" in result.stderr
    assert list(tmp_path.iterdir()) == []
