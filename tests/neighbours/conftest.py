from contextlib import ExitStack

import pytest

from harness import crds
from harness.chart import install_with_kafka
from harness.forked import ForkedService
from harness.neighbours.argo_cd import ArgoCd
from harness.neighbours.argo_rollouts import ArgoRollouts
from harness.neighbours.cluster_autoscaler import ClusterAutoscaler
from harness.neighbours.flux import Flux
from harness.neighbours.folder import (
    ARGO_CD,
    ARGO_ROLLOUTS,
    CLUSTER_AUTOSCALER,
    FLUX,
    KEDA,
    KNATIVE,
    PROMETHEUS_OPERATOR,
)
from harness.neighbours.keda import Keda
from harness.neighbours.knative import Knative
from harness.neighbours.prometheus_operator import PrometheusOperator
from reactor.lab.isolation import is_isolated
from reactor.lab.lab import open_lab

pytest.register_assert_rewrite("tests.neighbours.moves")


def require(neighbour):
    if lack := neighbour.lack():
        pytest.skip(f"{neighbour.title}: {lack}")


@pytest.fixture(scope="session")
def lab():
    if not is_isolated():
        pytest.fail("some of these programs listen on every interface; use make test-neighbours")
    with open_lab() as lab:
        lab.service_type = ForkedService
        yield lab


@pytest.fixture(scope="session")
def release(lab):
    """In a cluster without Karpenter, and with the real CRDs of each program that was found."""
    for neighbour in (KEDA, FLUX, ARGO_CD, ARGO_ROLLOUTS):
        if not neighbour.lack():
            lab.control_plane.install_crds(neighbour.folder / "crds")
    for kind, neighbour in (("ScaledObject", KEDA), ("Rollout", ARGO_ROLLOUTS)):
        if neighbour.lack():
            crds.install(lab, kind)
    return install_with_kafka(lab, kinds=())


@pytest.fixture
def autoscaler(world):
    require(CLUSTER_AUTOSCALER)
    autoscaler = ClusterAutoscaler(world)
    yield autoscaler
    print(autoscaler.output())  # shown if the test failed


@pytest.fixture(scope="session")
def keda(lab, release):
    require(KEDA)
    return Keda(lab)


@pytest.fixture(scope="session")
def flux(lab, release):
    require(FLUX)
    flux = Flux(lab)
    yield flux
    flux.close()


@pytest.fixture(scope="session")
def argo_cd(lab, release):
    require(ARGO_CD)
    return ArgoCd(lab)


@pytest.fixture(scope="session")
def rollouts(lab, release):
    require(ARGO_ROLLOUTS)
    return ArgoRollouts(lab)


@pytest.fixture(scope="session")
def prometheus_operator(lab, release):
    require(PROMETHEUS_OPERATOR)
    return PrometheusOperator(lab)


@pytest.fixture(scope="module")
def knative(lab, release):
    """It does not outlast its tests, since it brings controllers that act on every Service."""
    require(KNATIVE)
    with ExitStack() as stack:
        yield Knative(lab, stack)


@pytest.fixture(autouse=True)
def last_words(request):
    """The end of each neighbour's log, which is shown if the test failed."""
    yield
    for name in ("keda", "tool", "rollouts", "prometheus_operator", "knative"):
        if neighbour := request.node.funcargs.get(name):
            print(*neighbour.process.output().splitlines()[-40:], sep="\n")
