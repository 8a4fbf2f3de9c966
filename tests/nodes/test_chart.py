import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.nodes import checked, inside, marks, rehearse_evictions, replica_nodes
from harness.releases import COMMITS, unpack
from reactor.lab import manifests
from reactor.lab.kubelets import is_ready
from reactor.lab.nodes.cluster import RELEASE
from reactor.lab.nodes.shop import PORT, Server
from reactor.lab.nodes.traffic import traffic
from reactor.lab.processes import wait_for
from tests.nodes.conftest import PATIENT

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


def test_a_drain_of_the_leaders_node_moves_the_server_on_it_too(cluster, open_shop):
    leader, _, _ = replica_nodes(cluster)
    shop = open_shop(manifests.OPT_IN, server=PATIENT, on=leader)
    assert shop.story.nodes() == [leader]

    outcome = shop.drain()

    assert (outcome.requests.failures, outcome.downtime, outcome.new_pods) == ([], 0, 1)
    wait_for(lambda: not marks(cluster, shop), "the marks to go")


def test_an_uninstall_in_mid_move_leaves_one_pod_and_no_mark(cluster, open_shop, reinstalled):
    shop = open_shop(manifests.OPT_IN, server=Server(startup=30))
    [old], [node] = shop.story.serving(), shop.story.nodes()

    with traffic(shop.address, PORT) as requests:
        cluster.kubectl("cordon", node)
        wait_for(lambda: len(shop.story.pods) == 2, "the spare")
        cluster.helm("uninstall", RELEASE, "-n", RELEASE, "--wait")
        wait_for(lambda: len(shop.story.pods) == 1, "the spare to go")

    assert (list(shop.story.pods), shop.story.counts) == ([old["metadata"]["uid"]], [1, 2, 1])
    assert (requests.failures, marks(cluster, shop)) == ([], [])


def test_an_upgrade_from_the_last_release_drops_no_hold_and_no_request(
    cluster, open_shop, reinstalled
):
    released = unpack(COMMITS["0.3.0"], cluster.folder / "released")
    cluster.add_image(released, "released")
    cluster.helm("uninstall", RELEASE, "-n", RELEASE, "--wait")
    cluster.install_chart("--set=image.tag=released", source=released)
    shop = open_shop(manifests.OPT_IN, server=PATIENT)
    [pod], statuses = shop.story.serving(), []
    wait_for(lambda: set(rehearse_evictions(cluster, pod)[0]) == {429}, "the release to hold it")

    def has_only_new_pods():
        pods = cluster.api.list("Pod", RELEASE)
        return all(not one["spec"]["containers"][0]["image"].endswith("released") for one in pods)

    def keep_evicting():
        statuses.extend(rehearse_evictions(cluster, pod)[0])
        time.sleep(0.2)
        return upgrade.done() and has_only_new_pods()

    with traffic(shop.address, PORT) as requests, ThreadPoolExecutor(1) as thread:
        upgrade = thread.submit(cluster.install_chart)
        wait_for(keep_evicting, "the upgrade", 180)
        upgrade.result()

    assert (set(statuses), requests.failures) == ({429}, [])
    assert checked(cluster, shop)["protected"]
    assert shop.drain().requests.failures == []
