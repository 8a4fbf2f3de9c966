import pytest

from reactor.lab.kafka import ApacheKafka
from reactor.lab.lab import open_lab
from tests.support import crds
from tests.support.chart import Release
from tests.support.collector import Collector
from tests.support.proxy import Proxy
from tests.support.world import World

# The chart's own pods would otherwise land on the tests' nodes, and their budget would hold them.
UNSCHEDULED = {"nodeSelector": {"lab": "nowhere"}}


@pytest.fixture(scope="session")
def lab():
    with open_lab() as lab:
        for kind in crds.KINDS:
            crds.install(lab, kind)
        yield lab


@pytest.fixture(scope="session")
def release(lab):
    return Release(lab, "reactor", {**UNSCHEDULED, "kafka": {"brokers": [lab.kafka.address]}})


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
