"""No move serves from an empty database, or lets two processes share files without consent."""

import pytest

from harness.volumes import in_zone, mounting, with_claim_template
from reactor.kinds import storage
from reactor.kinds.pod_volumes import host_path_with_data, read_only_claims
from reactor.model.objects import Key, Pod
from reactor.model.policy import Policy, resolve
from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from reactor.store.store import Store
from reactor.store.view import View
from reactor.workload.volumes import Sharing, sharing_of
from tests.move.test_protected import findings

RWO, ROX, RWX = "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"
DISPOSABLE = {"disposable-volumes": "true"}
DISK, FILES = ({"csi": {"driver": name}} for name in ("disk", "files"))


def only_on(key):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": ["a"]}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def named(name):
    return {"name": name, "uid": name, "resourceVersion": "1"}


@pytest.mark.parametrize(
    ("modes", "volume", "read_only", "expected"),
    [
        ([RWO], DISK, False, Sharing.IMPOSSIBLE),
        ([RWO], DISK, True, Sharing.IMPOSSIBLE),
        ([RWO], {"csi": {"driver": "with no CSIDriver"}}, False, Sharing.IMPOSSIBLE),
        ([RWO], {"hostPath": {}}, False, Sharing.IMPOSSIBLE),
        ([RWO], None, False, Sharing.IMPOSSIBLE),
        ([RWO], FILES, False, Sharing.POSSIBLE),
        ([RWO], FILES | only_on("topology.kubernetes.io/zone"), False, Sharing.POSSIBLE),
        ([RWO], FILES | only_on("topology.topolvm.io/node"), False, Sharing.IMPOSSIBLE),
        ([RWO], FILES | {"volumeMode": "Block"}, False, Sharing.IMPOSSIBLE),
        ([RWO], {"nfs": {}}, False, Sharing.POSSIBLE),
        ([RWO], DISK | {"accessModes": [RWO, RWX]}, False, Sharing.POSSIBLE),
        (["ReadWriteOncePod"], FILES, False, Sharing.IMPOSSIBLE),
        ([RWO, ROX], DISK, False, Sharing.IMPOSSIBLE),
        ([RWO, ROX], DISK, True, Sharing.DECLARED),
        ([ROX], DISK, False, Sharing.DECLARED),
        ([RWX], None, False, Sharing.DECLARED),
        ([RWX], {"local": {}} | only_on("kubernetes.io/hostname"), False, Sharing.IMPOSSIBLE),
    ],
)
def test_a_claim_is_judged_by_how_it_is_mounted_and_attached(modes, volume, read_only, expected):
    store, spec = Store(), {"accessModes": modes}
    claim = storage.slim_claim({"metadata": named("data"), "spec": spec | {"volumeName": "pv"}})
    if volume:
        store.put(storage.slim_volume({"metadata": named("pv"), "spec": spec | volume}))
    for name, attaches in (("disk", True), ("files", False)):
        driver = {"metadata": named(name), "spec": {"attachRequired": attaches}}
        store.put(storage.slim_storage_driver(driver))
    pod = Pod(key=Key("Pod", "", "p"), uid="p", read_only_claims=("data",) * read_only)

    assert sharing_of(View(store, Settings(), 0.0), pod, claim) is expected


def test_an_old_volumes_zone_label_counts_as_its_node_affinity():
    metadata = named("pv") | {"labels": {"failure-domain.beta.kubernetes.io/zone": "x__y"}}
    [reach] = storage.slim_volume({"metadata": metadata, "spec": {}}).alternatives
    assert [reach.matches({"topology.kubernetes.io/zone": zone}) for zone in "xyz"] == [1, 1, 0]


def test_a_namespace_cannot_call_its_workloads_volumes_disposable():
    label = (("reactor/disposable-volumes", "true"),)
    inherited = resolve(Policy(), label, ())
    assert not inherited.disposable_volumes
    assert "is lost" in inherited.problems[0].message
    assert resolve(Policy(), (), (), label).disposable_volumes


def test_no_advice_leads_to_shared_files_or_an_empty_volume_without_saying_so():
    advice = " ".join(f"{reason.meaning} {reason.fix}" for reason in Reason)
    assert RWX not in advice
    assert "disposable-volumes" not in advice
    assert "ephemeral volume" in Reason.READ_WRITE_ONCE.fix


def test_a_claim_is_read_only_only_if_no_other_volume_writes_to_it():
    read, written = {"claimName": "data", "readOnly": True}, {"claimName": "data"}
    assert read_only_claims([read]) == ("data",)
    assert read_only_claims([read, written]) == ()


@pytest.mark.parametrize(
    ("source", "may_hold_data"),
    [
        ({"path": "/var/lib/db", "type": "DirectoryOrCreate"}, True),
        ({"path": "/library"}, True),
        ({"path": "/var/run/datadog/"}, False),
        ({"path": "/etc/localtime"}, False),
        ({"path": "/opt/agent.sock", "type": "Socket"}, False),
    ],
)
def test_a_host_path_may_hold_data_unless_it_belongs_to_the_system(source, may_hold_data):
    spec = {"volumes": [{"name": "host", "hostPath": source}]}
    assert bool(host_path_with_data(spec)) is may_hold_data


@pytest.mark.parametrize("is_behind_a_claim", [False, True])
def test_a_cordon_leaves_a_pod_with_its_host_path_until_that_is_disposable(
    world, is_behind_a_claim
):
    a, b = world.nodes()
    folder = {"hostPath": {"path": "/var/lib/db"}}
    pod = {"volumes": [{"name": "data", **folder}]}
    if is_behind_a_claim:
        pod = mounting(world, "data", [RWX], csi=None, **folder)
    story = world.deploy(on=a, budget=False, pod=pod, labels={"allow-overlap": "true"})
    world.start_with_webhook()

    world.cordon(a)

    assert "hostPath" in world.event("OverlapNotAllowed")["message"]
    world.expect_quiet()
    assert (story.nodes(), story.new_pods) == ([a], 0)
    labels = {"reactor/disposable-volumes": "true"}
    world.patch("Deployment", "api", {"metadata": {"labels": labels}})
    world.expect_moved(story, to=b)


def test_a_pod_whose_claim_is_being_deleted_is_not_protected_and_has_no_known_gap(world):
    a, _ = world.nodes()
    world.deploy(on=a, budget=False, pod=mounting(world, "data", [RWX]))
    in_use = {"metadata": {"finalizers": ["example.com/in-use"]}}
    world.patch("PersistentVolumeClaim", "data", in_use)
    world.api.delete("PersistentVolumeClaim", world.namespace, "data")
    world.start_with_webhook()

    [workload] = world.cli_json("check", "-n", world.namespace)["workloads"]

    assert (workload["reason"], workload["drainGapSeconds"]) == ("SpareWouldDiffer", None)


def database(world, on, labels, **first_volume):
    spec = with_claim_template(world, **first_volume)
    return world.deploy(on=on, kind="StatefulSet", budget=False, labels=labels, spec=spec)


def test_a_database_gets_no_empty_spare_even_with_allow_overlap(world):
    a, b = world.nodes()
    story = database(world, a, {"allow-overlap": "true"})
    world.start_with_webhook()

    [workload] = world.cli_json("check", "-n", world.namespace)["workloads"]
    assert world.drain(a).wait(60) == 0

    assert (workload["protected"], workload["reason"]) == (False, "OverlapNotAllowed")
    fix = workload["findings"][0]["fix"]
    assert fix.index("would be lost") < fix.index("reactor/disposable-volumes=true")
    assert "allow-overlap" not in fix
    world.until(lambda: story.nodes() == [b])
    assert story.counts == [1]
    assert len(world.api.list("PersistentVolumeClaim", world.namespace)) == 1


def test_a_cache_is_moved_once_its_volumes_are_called_disposable(world):
    a, b = world.nodes()
    story = database(world, a, DISPOSABLE)
    world.start_with_webhook()

    assert world.drain(a).wait(60) == 0

    world.expect_moved(story, to=b, new_pods=2)


def test_no_spare_is_made_while_the_first_ordinals_zone_has_no_other_node(world):
    a, _ = world.node("a", labels={"zone": "x"}), world.node("b", labels={"zone": "y"})
    story = database(world, a, DISPOSABLE, **in_zone("x"))
    world.start_with_webhook("--node-autoscaler=no")
    assert "node affinity of volume" in findings(world)["api"]["NoRoom"]
    drain = world.drain(a)
    world.until(lambda: "NoRoom" in drain.output())
    assert story.counts == [1]

    c = world.node("c", labels={"zone": "x"})

    assert drain.wait(60) == 0
    world.expect_moved(story, to=c, new_pods=2)


def test_the_first_ordinal_stays_if_its_zone_loses_its_room_while_the_spare_starts(world):
    a, b, c = (world.node(name, labels={"zone": zone}) for name, zone in ("ax", "by", "cx"))
    world.lab.kubelets.startups[c] = "never"
    story = database(world, a, DISPOSABLE | {"scale-down-after": "0s"}, **in_zone("x"))
    [old] = story.serving()
    world.hold_starts(b)
    world.start_with_webhook()
    world.cordon(a)
    world.until(lambda: sum("nodeName" in one["spec"] for one in list(story.pods.values())) == 2)
    world.lab.kubelets.kill_node(c)
    world.ready_on(b, story)

    world.until(lambda: "has room for the next pod" in world.evict(old, dryRun=["All"])[1])
    world.time_out("StatefulSet")

    world.expect_stayed(story)


def test_a_file_share_that_attaches_nothing_moves_once_its_owner_allows_two_copies(world):
    a, b = world.nodes()
    driver = f"{world.namespace}.files.example.com"
    storage_api = {"apiVersion": "storage.k8s.io/v1", "spec": {"attachRequired": False}}
    world.create("CSIDriver", driver, False, **storage_api)
    story = world.deploy(on=a, pod=mounting(world, "files", driver=driver))
    world.deploy("disk", on=b, pod=mounting(world, "disk"), labels={"allow-overlap": "true"})
    world.start()
    listed = world.cli_json("check", "-n", world.namespace)["workloads"]
    assert [one["reason"] for one in listed] == ["OverlapNotAllowed", "ReadWriteOnceVolume"]
    assert "would corrupt them" in listed[0]["findings"][0]["fix"]

    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/allow-overlap": "true"}}})
    world.interrupt(a)

    world.expect_moved(story, to=b)
