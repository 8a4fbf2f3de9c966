from harness.karpenter import HOLDS
from reactor.lab.stage import SMALL


def protected(cloud, count=1, cpu=SMALL, kind="Deployment", hold="budget", **options):
    stage = cloud.stage(**options)
    stage.deploy(count, cpu, kind=kind, **HOLDS[hold])
    return stage


def expect(cloud, stage, new_pods, launched):
    cost = stage.finish(stage.is_replaced)
    assert (cost.down, cost.new_pods, cost.launched) == (0, new_pods, launched)
    cloud.world.until(lambda: not cloud.marks(stage), "the marks to go")
