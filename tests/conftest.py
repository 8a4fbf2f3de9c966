import pytest

from reactor.lab.kafka import ApacheKafka
from reactor.lab.lab import open_lab
from tests.support.chart import UNSCHEDULED, Release, install_with_kafka
from tests.support.collector import Collector
from tests.support.proxy import Proxy
from tests.support.world import World


@pytest.fixture(scope="session")
def lab():
    with open_lab() as lab:
        yield lab


@pytest.fixture(scope="session")
def release(lab):
    return install_with_kafka(lab)


@pytest.fixture(scope="session")
def release_without_kafka(lab):
    return Release(lab, "plain-reactor", UNSCHEDULED)


@pytest.fixture
def world(lab, release):
    world = World(lab, release)
    yield world
    logs = [service.output() for service in world.services]
    print(*logs, sep="\n")  # shown if the test failed
    world.close()
    assert not any("Traceback" in log for log in logs)


@pytest.fixture
def apache(lab):
    if not isinstance(lab.kafka, ApacheKafka):
        pytest.skip("needs Apache Kafka")
    return lab.kafka


@pytest.fixture
def proxy(lab):
    proxy = Proxy(lab)
    yield proxy
    proxy.close()


@pytest.fixture
def collector():
    collector = Collector()
    yield collector
    collector.close()
