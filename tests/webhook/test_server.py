import base64
import json
import socket
import ssl

import pytest
import urllib3

from harness.chart import CHART, UNSCHEDULED, Release, succeeded
from harness.releases import COMMITS, unpack
from reactor.lab.processes import LOOPBACK
from reactor.server.evictions import MOST_BYTES
from tests.compatibility.surface import HERE
from tests.packaging.test_chart import rendered


def test_a_malformed_or_oversized_review_is_refused_by_name_and_harms_nothing(world):
    world.nodes()
    story = world.deploy(budget=False)
    world.start_with_webhook()
    pool = urllib3.PoolManager(ca_certs=str(world.lab.authority.certificate), retries=False)
    odd = {"uid": ["x"], "namespace": "a", "name": "b", "object": {"kind": "Eviction"}}
    bodies = (b"", b"null", b"[" * 5000, json.dumps({"request": odd}), b" " * (MOST_BYTES + 1))

    url = f"https://{LOOPBACK}:{world.webhook.port}/evictions"
    answers = [pool.request("POST", url, body=body) for body in bodies]

    assert [answer.status for answer in answers] == [400, 400, 400, 400, 413]
    assert b"AdmissionReview" in answers[0].data
    assert world.evict(story.serving()[0], dryRun=["All"])[0] == 429


def test_a_rotated_certificate_is_served_and_half_a_rotation_breaks_nothing(world):
    service = world.start_with_webhook()
    (certificate, key), fresh = world.webhook.files, world.lab.authority.issue("rotated")

    certificate.write_text(fresh[0].read_text())
    world.until(lambda: "keeping the webhook's old certificate" in service.output())
    assert ssl.get_server_certificate((LOOPBACK, world.webhook.port)) != fresh[0].read_text()
    key.write_text(fresh[1].read_text())

    served = (LOOPBACK, world.webhook.port)
    world.until(lambda: ssl.get_server_certificate(served) == fresh[0].read_text())
    assert world.webhook.is_reached(world.namespace)


def test_helms_certificate_fits_the_service_and_outlives_an_upgrade(world, tmp_path):
    values = UNSCHEDULED | {"namespaces": [world.namespace]}
    release = Release(world.lab, f"reactor-{world.namespace}", values)
    secret = world.api.get("Secret", release.namespace, f"{release.name}-webhook")["data"]
    path = release.hook()["clientConfig"]["service"]["path"]

    release.helm("upgrade", values | {"replicas": 3})

    assert world.api.get("Secret", release.namespace, f"{release.name}-webhook")["data"] == secret
    hook = release.hook()
    assert hook["clientConfig"]["service"]["path"] == path
    assert len(path) > len("/evictions/") + 16
    assert (hook["failurePolicy"], hook["timeoutSeconds"]) == ("Ignore", 3)
    selected = [
        (one["operator"], one["values"]) for one in hook["namespaceSelector"]["matchExpressions"]
    ]
    assert selected == [("NotIn", [release.namespace, "kube-system"]), ("In", [world.namespace])]
    for name in ("tls.crt", "tls.key"):
        (tmp_path / name).write_bytes(base64.b64decode(secret[name]))
    files = (f"--webhook-cert-file={tmp_path}/tls.crt", f"--webhook-key-file={tmp_path}/tls.key")
    world.start(*world.webhook.flags(), *files)
    authority = base64.b64decode(hook["clientConfig"]["caBundle"]).decode()
    host = "{name}.{namespace}.svc".format(**hook["clientConfig"]["service"])
    with socket.create_connection((LOOPBACK, world.webhook.port)) as plain:
        context = ssl.create_default_context(cadata=authority)
        with context.wrap_socket(plain, server_hostname=host) as secured:
            assert secured.getpeercert()["subjectAltName"] == (("DNS", host),)


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        ((), {"Secret"}),
        (("webhook.certManager.enabled=true",), {"Issuer", "Certificate"}),
        (("webhook.existingSecret=mine", "webhook.caBundle=QQ=="), set()),
    ],
)
def test_the_certificate_comes_from_one_place_and_the_account_gets_no_right_to_it(
    lab, values, kinds
):
    items = rendered(lab, *values)

    certificates = (item for item in items if item["metadata"]["name"] == "reactor-webhook")
    assert {item["kind"] for item in certificates} & {"Secret", "Issuer", "Certificate"} == kinds
    rules = str([item.get("rules") for item in items])
    assert "secrets" not in rules
    assert "webhookconfigurations" not in rules


@pytest.mark.parametrize("version", COMMITS)
def test_a_releases_values_install_this_chart_with_its_webhook(world, version):
    values = HERE / version / "values.yaml"
    text = succeeded(world.lab.control_plane.run("helm", "template", "r", CHART, "-f", str(values)))
    assert "kind: ValidatingWebhookConfiguration" in text


def test_the_path_without_a_token_is_registered_only_while_pods_of_0_3_may_answer(world, tmp_path):
    values = UNSCHEDULED | {"namespaces": [world.namespace], "webhook": {"failurePolicy": "Fail"}}
    released = unpack(COMMITS["0.3.0"], tmp_path) / "helm" / "reactor"
    release = Release(world.lab, f"reactor-{world.namespace}", values, str(released))
    world.until(lambda: world.api.list("Pod", release.namespace))

    def entries():
        paths = ((hook, hook["clientConfig"]["service"]["path"]) for hook in release.hooks())
        return [(path == "/evictions", hook["failurePolicy"]) for hook, path in paths]

    release.helm("upgrade", values)
    assert entries() == [(False, "Ignore"), (True, "Fail")]

    world.api.delete("ReplicaSet", release.namespace)  # as the rollout would, if its pods could run
    world.until(
        lambda: all("TOKEN" in str(pod["spec"]) for pod in world.api.list("Pod", release.namespace))
    )
    release.helm("upgrade", values)
    assert entries() == [(False, "Fail")]
