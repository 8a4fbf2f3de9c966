"""docker-compose.yml on a real engine, by the commands that docs/install.md gives."""

import json
import shlex

import pytest
import urllib3

from harness.chart import succeeded
from harness.compose.engine import open_engine
from harness.compose.stand_ins import build_stand_ins
from harness.manual import not_printed, steps
from reactor import __version__
from reactor.lab.jaeger import fetch_spans
from reactor.lab.processes import wait_for

pytestmark = pytest.mark.compose

JAEGER = "http://127.0.0.1:16686"


class Stack:
    def __init__(self, engine):
        self.engine = engine

    def compose(self, words):
        return succeeded(self.engine.compose(*shlex.split(words)))

    def sample_pods(self):
        return json.loads(self.compose("exec sample kubectl get pods -o json"))["items"]

    def sample_nodes(self):
        return [pod["spec"].get("nodeName") for pod in self.sample_pods()]

    def trace_ids(self):
        found = urllib3.request("GET", f"{JAEGER}/api/traces?service=reactor&operation=surge")
        return [trace["traceID"] for trace in found.json()["data"] or ()]

    def services_in(self, trace_id):
        return {span["service"] for span in fetch_spans(JAEGER, trace_id)}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compose")
    with open_engine(folder) as engine:
        services = json.loads(succeeded(engine.compose("config", "--format=json")))["services"]
        build_stand_ins(folder, {name: one.get("image") for name, one in services.items()})
        yield engine


@pytest.fixture
def stack(engine):
    yield Stack(engine)
    print(engine.compose("logs", "--tail=15").stdout)  # shown if the test failed
    engine.compose("down", "--volumes")


def test_the_manuals_commands_drain_a_node_with_no_gap_and_leave_nothing_behind(stack):
    *commands, (down, _) = [
        (command.removeprefix("docker compose "), shown) for command, shown in steps("install.md")
    ]
    for command, shown in commands:
        output = stack.compose(command)
        print(f"$ {command}\n{output}")
        assert not_printed(shown, output) == []

    [pod] = stack.sample_pods()
    assert pod["spec"]["nodeName"] == "node-b"
    [move] = json.loads(stack.compose("exec reactor reactor history -o json"))["moves"]
    print(move)
    assert (move["outcome"], move["downSeconds"]) == ("Moved", 0)
    assert wait_for(stack.trace_ids, "the trace") == [move["traceId"]]

    stack.compose(down)
    assert succeeded(stack.engine.podman("ps", "--all", "--quiet")) == ""
    assert succeeded(stack.engine.podman("volume", "ls", "--quiet")) == ""


def test_the_webhook_holds_the_sample_and_notify_moves_it_also_after_a_stop(stack):
    stack.compose("up --build --wait")
    stack.compose("stop")
    stack.compose("up --wait")

    refused = stack.engine.compose(
        *shlex.split("exec sample kubectl drain node-a --dry-run=server --timeout=2s")
    )
    assert 'admission webhook "reactor.reactor.internal" denied' in refused.stderr
    assert stack.sample_nodes() == ["node-a"]

    trace_id = stack.compose("exec reactor reactor notify node-a").split()[-1]

    wait_for(lambda: stack.sample_nodes() == ["node-b"], "the sample to move")
    whole = {"reactor-notify", "reactor"}
    wait_for(lambda: stack.services_in(trace_id) == whole, "the whole trace")


def test_make_release_builds_an_image_that_runs_under_the_registrys_name(engine):
    succeeded(
        engine.run("make", "release-image", "ENGINE=podman", "REGISTRY=registry.example/team")
    )

    image = f"registry.example/team/reactor:{__version__}"
    assert __version__ in succeeded(engine.podman("run", "--rm", image, "--version"))
