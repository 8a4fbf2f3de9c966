"""What a placeholder takes from the old pod, and what from its template."""

from reactor.kinds.placeholder import placeholder_manifest
from reactor.model.objects import Key
from reactor.model.placeholders import PlaceholderSpec

SPEC = PlaceholderSpec(
    key=Key("Pod", "reactor", "for-db-0"),
    workload=Key("StatefulSet", "shop", "db"),
    lease_name="reactor",
    priority_class="",
    pull_secrets=("registry",),
    lifetime=60,
    template_owner=None,
    is_outdated=False,
    node_rules=(),
    keep_away_from=(),
    attracts=(),
    leaving_taint_keys=frozenset({"karpenter.sh/disrupted"}),
    usual_taint_keys=("gpu", "karpenter.sh/disrupted"),
)


def container(name, image, **resources):
    return {"name": name, "image": image, "resources": resources}


def spec_of(pod, template, **changes):
    old = {"metadata": {"namespace": "shop"}, "spec": pod}
    return placeholder_manifest(SPEC._replace(**changes), old, template, "uid")["spec"]


def test_it_adds_what_admission_has_put_into_the_pod_to_the_templates_requests():
    template = {
        "containers": [container("db", "db:1", limits={"cpu": "1", "example.com/gpu": "1"})]
    }
    resized = container("db", "mirror/db:1", requests={"cpu": "3", "memory": "1Gi"})
    sidecar = container("istio-proxy", "proxy:1", requests={"cpu": "100m"})

    spec = spec_of({"containers": [resized, sidecar]}, template)

    assert [one["image"] for one in spec["containers"]] == ["mirror/db:1", "proxy:1"]
    assert spec["containers"][0]["resources"] == {
        "requests": {"cpu": "1100m", "example.com/gpu": "1", "memory": "1024Mi"},
        "limits": {"example.com/gpu": "1"},
    }
    assert spec["containers"][1]["resources"] == {"requests": {"cpu": "0", "memory": "0Mi"}}
    assert spec["imagePullSecrets"] == [{"name": "registry"}]


def test_nothing_is_taken_from_a_pod_of_an_earlier_revision():
    old = {"containers": [container("old", "db:1")], "nodeSelector": {"pool": "retired"}}
    spec = spec_of(old, {"containers": [container("db", "db:2")]}, is_outdated=True)
    assert ([one["image"] for one in spec["containers"]], spec["nodeSelector"]) == (["db:2"], {})


def test_it_tolerates_no_taint_of_a_leaving_node():
    tolerations = [{"operator": "Exists"}, {"key": "karpenter.sh/disrupted", "operator": "Exists"}]
    spec = spec_of({"containers": [container("db", "db:1")], "tolerations": tolerations}, None)
    assert spec["tolerations"] == [{"key": "gpu", "operator": "Exists"}]
