"""Other people's CRDs and credential plugins."""

import asyncio
import json
import sys

from reactor.config import KubeSettings
from reactor.kube import credentials


def test_a_crd_that_cannot_be_listed_stops_only_what_depends_on_it_and_is_told(world, proxy):
    a, b = world.nodes()
    plain, scaled = world.deploy(on=a), world.deploy("scaled", on=a)
    spec = {"scaleTargetRef": {"name": "scaled"}}
    uid = world.create("ScaledObject", "scaled", spec=spec)["metadata"]["uid"]
    owner = {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "scaled"}
    world.hpa("scaled", maxReplicas=9)
    owners = {"ownerReferences": [owner | {"uid": uid, "controller": True}]}
    world.patch("HorizontalPodAutoscaler", "scaled", {"metadata": owners})
    proxy.intercept = lambda request: (
        request.resource == "scaledobjects" and not request.refuse(500)
    )
    service = world.start(server=proxy.url)

    world.cordon(a)

    world.expect_moved(plain, to=b)
    assert "ScaledObject" in world.event("CannotWatch", "scaled")["message"]
    assert (scaled.counts, service.metric("reactor_caches_current")) == ([1], 0)
    assert service.is_ready()
    proxy.intercept = lambda request: False
    world.expect_moved(scaled, to=b, counts=[1])
    assert service.metric("reactor_caches_current") == 1


PLUGIN = """
import json, pathlib, sys, time
gate = pathlib.Path(sys.argv[1])
while not gate.exists():
    time.sleep(0.01)
status = {"token": gate.read_text()}
print(json.dumps({"apiVersion": sys.argv[2], "kind": "ExecCredential", "status": status}))
"""


def test_a_slow_credential_plugin_holds_up_no_call_while_the_old_token_works(tmp_path, monkeypatch):
    gate, version = tmp_path / "token", "client.authentication.k8s.io/v1"
    plugin = {"apiVersion": version, "command": sys.executable}
    plugin["args"] = ["-c", PLUGIN, str(gate), version]
    config = {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"exec": plugin}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))

    async def scenario():
        gate.write_text("old")
        source = credentials.Credentials(KubeSettings(kubeconfig=str(tmp_path / "config")))
        await source.load()
        gate.unlink()
        monkeypatch.setattr(credentials, "TOKEN_LIFE", 0.0)
        assert await source.authorization() == "Bearer old"
        (tmp_path / "next").write_text("new")
        (tmp_path / "next").replace(gate)
        assert await source.authorization(rejected="Bearer old") == "Bearer new"

    asyncio.run(scenario())
