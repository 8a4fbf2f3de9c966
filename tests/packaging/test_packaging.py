"""No container engine is needed: the image's steps and the stack's commands run outside one."""

import json
import os
import re
import shutil
import subprocess

import pytest
import yaml

from harness.chart import ROOT, succeeded
from reactor.lab import manifests
from reactor.lab.processes import LOOPBACK, Process, clean_environment, free_port
from reactor.lab.programs import program


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The `reactor` program as the Dockerfile's COPY and RUN lines install it."""
    folder = tmp_path_factory.mktemp("image")
    source = folder / "src"
    source.mkdir()
    stages = re.split(r"^(?=FROM )", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)
    released = "".join(stage for stage in stages if " AS lab\n" not in stage)
    lines = released.replace("\\\n", "").splitlines()
    for verb, _, rest in (line.partition(" ") for line in lines):
        if verb == "COPY" and not rest.startswith("--from"):
            for name in rest.split()[:-1]:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                    ROOT / name, source / name
                )
        elif verb == "RUN":
            script = rest.replace("/opt/reactor", str(folder / "opt"))
            # Compiling every module of every library would take most of the time.
            succeeded(run("sh", "-ec", script, cwd=source, env=os.environ | {"PIP_COMPILE": "0"}))
    shutil.rmtree(source)
    return str(folder / "opt" / "bin" / "reactor")


@pytest.mark.timeout(900)
def test_the_compose_stacks_commands_move_its_sample_with_the_images_program(
    world, image, collector
):
    config = run(program("docker-compose"), "config", "--format=json", cwd=ROOT)
    services = json.loads(succeeded(config))["services"]
    assert all("healthcheck" in one and "privileged" not in one for one in services.values())
    published = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in published} == {LOOPBACK}
    a, b = (
        world.api.create(manifests.node(name))["metadata"]["name"] for name in ("node-a", "node-b")
    )
    sample = yaml.safe_load((ROOT / "compose" / "sample.yaml").read_text())
    sample["metadata"]["namespace"] = world.namespace
    story = world.apply(sample, budget=False)
    world.cleanups.append(lambda: world.api.delete("Lease", "default", "reactor"))

    # Only the addresses differ from the stack's. `make test-compose` also tests its webhook.
    addresses = {
        "REACTOR_KUBECONFIG": str(world.lab.service_kubeconfig),
        "REACTOR_KAFKA_BROKERS": world.lab.kafka.address,
        **collector.environment,
    }
    assert addresses.keys() <= services["reactor"]["environment"].keys()
    environment = (
        services["bridge"]["environment"] | addresses | {"REACTOR_KAFKA_TOPIC": world.topic}
    )
    for name in ("bridge", "reactor"):
        address, service = f"{LOOPBACK}:{free_port()}", services[name]
        log = world.lab.folder / f"compose-{name}.log"
        process = Process(
            [image, *service["command"]], log, environment | {"REACTOR_HTTP_ADDRESS": address}
        )
        world.services.append(process)
        health = ["sh", "-c", service["healthcheck"]["test"][1].replace("127.0.0.1:8080", address)]
        process.wait_until(
            lambda health=health: run(*health, env=clean_environment()).returncode == 0
        )

    trace = succeeded(run(image, "notify", a, env=clean_environment(environment))).split()[-1]

    assert world.until(lambda: collector.named("surge")).trace_id.hex() == trace
    world.until(lambda: story.nodes() == [b])
    assert not story.had_gap
    assert "needs the lab extra" in run(image, "demo").stderr
