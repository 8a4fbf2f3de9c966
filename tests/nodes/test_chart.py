import pytest

from reactor.lab import manifests
from reactor.lab.kubelets import is_ready
from reactor.lab.nodes.cluster import RELEASE

pytestmark = pytest.mark.nodes


def test_the_charts_pods_run_the_image_without_root_or_restarts(cluster):
    pods = [pod for pod in cluster.api.list("Pod", RELEASE) if is_ready(pod)]

    assert len({pod["spec"]["nodeName"] for pod in pods}) == 2
    containers = [one for pod in pods for one in pod["status"]["containerStatuses"]]
    assert {container["restartCount"] for container in containers} == {0}
    assert inside(cluster, "id", "-u").strip() == "65532"


def test_check_passes_from_inside_the_charts_pod(cluster, open_shop):
    shop = open_shop(manifests.OPT_IN)

    report = inside(cluster, "reactor", "check", "-n", shop.namespace)

    assert "Protected" in report


def inside(cluster, *command):
    return cluster.kubectl("exec", "-n", RELEASE, f"deploy/{RELEASE}", "--", *command)
