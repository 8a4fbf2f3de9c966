import pytest

from harness.karpenter import open_cloud


@pytest.fixture(scope="session")
def shared_cloud():
    with open_cloud() as cloud:
        yield cloud


@pytest.fixture
def cloud(shared_cloud):
    yield shared_cloud
    log = shared_cloud.service.output() if shared_cloud.service else ""
    print(log, shared_cloud.karpenter.process.output()[-12000:], sep="\n")  # shown on a failure
    shared_cloud.stop()
    for pool in shared_cloud.lab.api.list("NodePool"):  # so that it troubles no later test
        frozen = {"budgets": [{"nodes": "0"}]}
        shared_cloud.karpenter.change(pool["metadata"]["name"], disruption=frozen)
    assert "Traceback" not in log
