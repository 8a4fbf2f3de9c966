import gc

import pytest
from hypothesis.internal.conjecture import providers

from harness.chart import UNSCHEDULED, Release, install_with_kafka
from harness.collector import Collector
from harness.forked import ForkedService
from harness.proxy import Proxy
from harness.world import World
from reactor.lab.kafka import ApacheKafka
from reactor.lab.lab import open_lab

gc.set_threshold(50_000)  # the simulation makes many objects that are short-lived


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that need the lab, so that `make test-quick` can leave them out."""
    for item in items:
        if "lab" in item.fixturenames:
            item.add_marker(pytest.mark.lab)


@pytest.fixture(scope="session", autouse=True)
def same_examples_in_every_worker():
    """Hypothesis also draws on the literals of whichever modules earlier tests have imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(providers, "_get_local_constants", providers.Constants)
        yield


@pytest.fixture(scope="session")
def lab():
    with open_lab() as lab:
        lab.service_type = ForkedService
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


def pytest_terminal_summary(terminalreporter):
    """Shows the figures that tests measured with `record_property`."""
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            terminalreporter.line(f"{report.head_line}: {name}: {value}")
