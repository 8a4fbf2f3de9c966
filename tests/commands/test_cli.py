import asyncio
import base64
import json
import subprocess
import sys

import pytest

from harness.chart import SAMPLES
from harness.forked import run_afresh, run_cli
from reactor.kafka.connection import MskToken
from reactor.lab.processes import LOOPBACK, clean_environment, free_port
from tests.decode.messages import WHEN

BROKERS = f"--kafka-brokers={LOOPBACK}:1"


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        (["run", "--timeout=soon"], {}, '--timeout: "soon" is not a duration'),
        (["run"], {"REACTOR_MAX_FENCED_SHARE": "25"}, "REACTOR_MAX_FENCED_SHARE"),
        (["run"], {"REACTOR_KAFKA_BROKER": "k:9092"}, "did you mean REACTOR_KAFKA_BROKERS"),
        (["run"], {"OTEL_TRACES_EXPORTER": "jaeger"}, "use otlp"),
        (["run", "--http-address=8080"], {}, "HOST:PORT"),
        (["run", "--kafka-brokers=kafka://k:9092"], {}, "HOST:PORT"),
        (["run", "--kafka-security-protocol=sasl_ssl"], {}, "--kafka-username"),
        (["run", "--kafka-password-file=/nonexistent"], {}, "cannot read"),
        (
            ["run", BROKERS, "--kafka-security-protocol=SSL", f"--kafka-ca-file={__file__}"],
            {},
            "PEM",
        ),
        (["run", "--causes=spot"], {}, "one of interruption"),
        (["run", "--kafka-password=x"], {}, "No such option"),
        (["bridge"], {}, "--kafka-brokers"),
        (["notify", "Not/A/Name", f"--kafka-brokers={LOOPBACK}:1"], {}, "not a node's name"),
        (["explain", "pod/x"], {}, "node/NAME"),
        (["decode", "--header=x"], {}, "K=V"),
        (["pause", "--causes", "cordon"], {}, "pause does not take --causes"),
        (["pause", "-n", "shop"], {}, "reactor/paused=true"),
        (["resume", "--timeout=1m"], {}, "resume does not take --timeout"),
        (["move", "deploy/a", "--method=detach"], {}, "move does not take --method"),
        (["release", "--causes=cordon"], {}, "release does not take --causes"),
        (["notify", "a", BROKERS, "-n", "shop"], {}, "notify does not take -n"),
        (["notify", "a", BROKERS, "--causes=drain"], {}, "no effect without --dry-run"),
        (["notify", "a", BROKERS, "--cancel", "--cause=drain"], {}, "no effect with --cancel"),
        (["status", "-A", "-n", "shop"], {}, "no effect with --all-namespaces"),
        (["explain", "node/a", "-n", "shop"], {}, "no effect on a node"),
        (["check", "--kafka-topic=t"], {}, "no effect without --kafka-brokers"),
        (["history", "--cluster-name=prod"], {}, "no effect without a history topic"),
        (["run", "--kafka-group=g"], {}, "no effect without --kafka-brokers"),
        (["run", f"--webhook-key-file={__file__}"], {}, "no effect without --webhook-address"),
        (["run", f"--webhook-address={LOOPBACK}:1"], {}, "needs --webhook-cert-file"),
    ],
)
def test_bad_usage_is_one_line_that_names_the_fix(arguments, variables, words):
    result = run_cli(*arguments, environment={"REACTOR_KUBECONFIG": "/nonexistent", **variables})
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stderr
    assert words in result.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "there is no kubeconfig"),
        ("", "cannot use"),
        ("token: s3cret: [", "not a valid kubeconfig"),
        ("dead", "cannot reach"),
    ],
)
def test_a_bad_kubeconfig_is_one_line(tmp_path, content, words):
    path = tmp_path / "config"
    if content == "dead":
        cluster = {"name": "c", "cluster": {"server": f"https://{LOOPBACK}:{free_port()}"}}
        contexts = [{"name": "c", "context": {"cluster": "c"}}]
        content = json.dumps({"current-context": "c", "clusters": [cluster], "contexts": contexts})
    if content is not None:
        path.write_text(content)

    result = run_cli("run", f"--kubeconfig={path}", f"--http-address={LOOPBACK}:0")

    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
    assert words in result.stderr
    assert "s3cret" not in result.stderr


def test_decode_prints_one_json_line_per_notice():
    files = (
        "eventbridge--spot-interruption.json",
        "event-exporter--pod-pulled.json",
        "otel-k8s-events--otlp-proto-failed-draining.pb",
    )

    result = run_cli("decode", "-o", "json", *(str(SAMPLES / file) for file in files))

    spot, drain = map(json.loads, result.stdout.splitlines())
    assert spot["subject"] == {"kind": "Instance", "name": "i-0a1b2c3d4e5f60718"}
    assert (spot["cause"], spot["time"], spot["deadline"]) == (
        "interruption",
        WHEN,
        "2026-03-14T09:28:53Z",
    )
    assert (drain["cause"], result.returncode) == ("drain", 0)
    assert '"Pulled" does not mean' in result.stderr


def test_decode_reads_standard_input_and_heeds_headers():
    text = (SAMPLES / "knative--binary-delete-expired-event.json").read_text()
    assert run_afresh("decode", stdin=text).stdout.startswith("drain: Node")
    deleted = run_afresh(
        "decode", "--header", "ce_type=dev.knative.apiserver.resource.delete", stdin=text
    )
    assert deleted.stdout.startswith("ignored: ")


def test_decode_shows_hostile_text_as_text():
    event = {"reason": "\x1b]0;owned\x07\u202e", "involvedObject": {}}
    assert run_afresh("decode", stdin=json.dumps(event)).stdout.rstrip("\n").isprintable()
    assert run_afresh("decode", stdin="\x1b[2J").returncode == 1


def test_the_shell_is_offered_commands_and_causes():
    def offers(words):
        variables = {
            "_REACTOR_COMPLETE": "bash_complete",
            "COMP_WORDS": words,
            "COMP_CWORD": str(len(words.split()) - 1),
        }
        return run_cli(environment=variables).stdout.split()

    assert offers("reactor ex") == ["plain,explain"]
    assert offers("reactor notify --cause dr") == ["plain,drain", "plain,drift"]
    assert "_REACTOR_COMPLETE" in run_cli("completion", "zsh").stdout


def test_help_imports_none_of_the_heavy_libraries():
    heavy = "{'aiohttp', 'aiokafka', 'kubernetes_asyncio', 'opentelemetry', 'rich'}"
    code = f"import sys, reactor.cli; print(sorted({heavy} & sys.modules.keys()))"
    result = subprocess.run(
        [sys.executable, "-c", code], env=clean_environment(), capture_output=True, check=True
    )
    assert result.stdout.strip() == b"[]"


def test_an_msk_token_is_signed_locally_for_its_region(monkeypatch):
    variables = {
        "ACCESS_KEY_ID": "AKIDEXAMPLE",
        "SECRET_ACCESS_KEY": "example",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)

    token = asyncio.run(MskToken("eu-west-1").token())

    signed = base64.urlsafe_b64decode(token + "==").decode()
    assert "kafka-cluster%3AConnect" in signed
    assert "AKIDEXAMPLE%2F" in signed
    assert "eu-west-1" in signed


def test_a_variable_that_a_command_does_not_use_is_ignored_whatever_it_holds(world):
    world.start()
    variables = {"REACTOR_CAUSES": "?", "REACTOR_NAMESPACE": "shop", "REACTOR_TIMEOUT": "soon"}
    cluster = f"--kubeconfig={world.lab.service_kubeconfig}"

    results = [run_cli(name, cluster, environment=variables) for name in ("pause", "resume")]

    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 2
