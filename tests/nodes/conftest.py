import secrets

import pytest

from reactor.lab.nodes.cluster import RELEASE, open_cluster
from reactor.lab.nodes.shop import Server, Shop

# Its sleep is too short to hide a start-up, but covers a kube-proxy that a busy machine delays.
PATIENT = Server(pre_stop_sleep=2)


@pytest.fixture(scope="session")
def cluster():
    with open_cluster() as cluster:
        cluster.install_chart()
        yield cluster


@pytest.fixture
def open_shop(cluster):
    shops = []

    def open_one(labels, **options):
        shops.append(Shop(cluster, f"t{secrets.token_hex(4)}", labels, **options))
        return shops[-1]

    yield open_one
    for shop in shops:
        print(cluster.kubectl("get", "events", "-n", shop.namespace))  # shown if the test failed
        shop.close()
    for node in cluster.workers:
        cluster.kubectl("uncordon", node.name)


@pytest.fixture
def reinstalled(cluster):
    """For a test that changes the installation."""
    yield
    for node in cluster.workers:
        cluster.kubectl("uncordon", node.name)
    cluster.install_chart()


@pytest.fixture
def notices_forgotten(cluster):
    """The node of a test's spot notice does not really go, and later tests need it."""
    yield
    cluster.helm("uninstall", RELEASE, "-n", RELEASE, "--wait")
    cluster.kubectl("delete", "events", "--all", "-n", "default")
    cluster.kubectl("label", "nodes", "--all", "reactor/spot-notice-")
    cluster.install_chart()
