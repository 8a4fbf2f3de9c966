"""The commands of docs/walkthrough.md, as they stand there, on a lab of their own."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from string import Template

import pytest

from harness.chart import ROOT, Installation
from harness.forked import run_cli
from harness.manual import run_as_a_reader, steps
from harness.observer import marks_of
from reactor.lab import manifests
from reactor.lab.lab import open_lab
from reactor.lab.processes import wait_for
from reactor.lab.webhook import Registration


def set_up_the_shop(lab):
    lab.kafka.create_topic("reactor-notices")
    lab.api.create({"kind": "Namespace", "metadata": {"name": "shop"}})
    for node in ("node-a", "node-b"):
        lab.api.create(manifests.node(node, {"karpenter.sh/capacity-type": "on-demand"}))
    template = manifests.pod_template("ranker", "node-a", startup=3)
    template["spec"]["containers"][0]["resources"]["requests"] = {"cpu": "4", "memory": "16Gi"}
    lab.api.create(manifests.workload("Deployment", "shop", "ranker", template, {}))
    story = lab.history.of("shop", "ranker")
    wait_for(story.serving, "the shop to open")
    return story


def run_the_charts_pod(lab, installation):
    """The lab's kubelets run no container. Its Jaeger takes Zipkin's format, and not OTLP."""
    webhook = Registration(lab, "on-loopback")
    webhook.register(installation.hook())
    arguments, environment = installation.command()
    service = lab.reactor(
        *arguments, *webhook.flags(), environment=environment | lab.jaeger.environment
    )
    service.wait_for_kafka()
    webhook.wait()


def run(lab, command):
    values = {"REGISTRY": "registry.test", "BROKERS": lab.kafka.address, "OTLP": lab.jaeger.url}
    program, *arguments = shlex.split(Template(command).substitute(values))
    if program == "reactor":
        return run_cli(*arguments, environment={"KUBECONFIG": str(lab.control_plane.kubeconfig)})
    return lab.control_plane.run(program, *arguments)


@pytest.mark.timeout(900)
@pytest.mark.lab
def test_the_walk_through_works_and_prints_what_it_shows(monkeypatch):
    monkeypatch.chdir(ROOT)
    with open_lab() as lab, ThreadPoolExecutor(1) as kubelet:
        ranker, installation, traces = set_up_the_shop(lab), Installation(lab, "reactor"), []

        for command, shown in steps("walkthrough.md"):
            if command.startswith("helm uninstall"):
                kubelet.submit(installation.run_hook)
            output = run_as_a_reader(partial(run, lab), command, shown)
            traces += re.findall(r"; trace (\w+)", output)
            if command.startswith("helm install"):
                run_the_charts_pod(lab, installation)

        assert (ranker.nodes(), ranker.counts, ranker.had_gap) == (["node-b"], [1, 2, 1], False)
        spans = {span["operationName"] for span in lab.jaeger.spans(traces[0])}
        assert spans >= {"surge", "notice", "fence", "scale-up", "wait", "hand-over"}
        left = [*lab.api.list("Node"), *lab.api.list("Deployment"), *lab.api.list("Pod", "shop")]
        assert [mark for item in left for mark in marks_of(item)] == []
        assert lab.api.list("Deployment", "reactor") == []
