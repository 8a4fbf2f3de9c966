import socket

import pytest

from harness.current_jaeger import current_jaeger
from harness.forked import run_cli
from reactor.lab.jaeger import fetch_spans
from reactor.lab.processes import LOOPBACK, free_port, is_listening

STAGES = ["wait-for-node", "pull", "start"]
STEPS = ["notice", "fence", "scale-up", "wait", *STAGES, "timer", "isolate", "hand-over"]


def drill_and_fetch(world, environment, spans_of):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"isolate-for": "1s"})
    world.start(environment=environment)

    brokers = f"--kafka-brokers={world.lab.kafka.address}"
    result = run_cli("notify", a, brokers, f"--kafka-topic={world.topic}", environment=environment)

    world.expect_moved(story, to=b)
    trace = result.stdout.split()[-1]
    world.until(lambda: len(spans_of(trace)) == len(STEPS) + 2, "the whole trace")
    return [(span["service"], span["operationName"]) for span in spans_of(trace)]


def assert_whole(spans):
    assert ("reactor-notify", "notify") in spans
    assert [name for service, name in spans if service == "reactor"] == ["surge", *STEPS]


def test_a_drill_is_one_trace_in_jaeger(world):
    jaeger = world.lab.jaeger
    assert_whole(drill_and_fetch(world, jaeger.environment, jaeger.spans))


@pytest.mark.otlp_jaeger
def test_otlp_reaches_a_current_jaeger(world):
    program = current_jaeger()
    otlp, query = free_port(), free_port()
    config = world.lab.folder / "jaeger.yaml"
    config.write_text(f"""
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {{receivers: [otlp], exporters: [jaeger_storage_exporter]}}
  telemetry: {{metrics: {{level: none}}}}
extensions:
  jaeger_storage: {{backends: {{main: {{memory: {{max_traces: 1000}}}}}}}}
  jaeger_query:
    storage: {{traces: main}}
    http: {{endpoint: "{LOOPBACK}:{query}"}}
    grpc: {{endpoint: "{LOOPBACK}:{free_port()}"}}
receivers:
  otlp: {{protocols: {{http: {{endpoint: "{LOOPBACK}:{otlp}"}}}}}}
exporters:
  jaeger_storage_exporter: {{trace_storage: main}}
""")
    # It would otherwise send spans of its own to the default OTLP port.
    command = ["env", "OTEL_TRACES_SAMPLER=always_off", str(program), f"--config={config}"]
    world.lab.spawn("jaeger-current", command).wait_until(
        lambda: is_listening(otlp) and is_listening(query)
    )

    environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{LOOPBACK}:{otlp}"}
    url = f"http://{LOOPBACK}:{query}"
    assert_whole(drill_and_fetch(world, environment, lambda trace: fetch_spans(url, trace)))


def test_a_collector_that_never_answers_holds_up_neither_the_move_nor_the_exit(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    with socket.create_server((LOOPBACK, 0)) as silent:
        environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{LOOPBACK}:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600",  # so anything that waited for it would hang
        }
        service = world.start(environment=environment)
        world.interrupt(a)
        silent.settimeout(60)
        connection, _ = silent.accept()

        with connection:
            world.expect_moved(story, to=b)
            assert service.stop() == 0
