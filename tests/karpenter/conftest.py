import pytest

from harness.karpenter import open_cloud

pytest.register_assert_rewrite("tests.karpenter.stages")


@pytest.fixture(scope="session")
def shared_cloud():
    with open_cloud() as cloud:
        yield cloud


@pytest.fixture
def cloud(shared_cloud):
    earlier = len(shared_cloud.world.services)
    yield shared_cloud
    log = "".join(service.output() for service in shared_cloud.world.services[earlier:])
    print(log, *shared_cloud.karpenter_said(), sep="\n")  # shown on a failure
    shared_cloud.stop()
    for pool in shared_cloud.lab.api.list("NodePool"):  # so that it troubles no later test
        frozen = {"budgets": [{"nodes": "0"}]}
        shared_cloud.karpenter.change(pool["metadata"]["name"], disruption=frozen)
    assert "Traceback" not in log
