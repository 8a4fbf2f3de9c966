"""The literals are as released. Every later release must read them whole: add, never change."""

import json
import zlib

import pytest

from reactor.decode import Decoder
from reactor.kube import leader_state
from reactor.model.account import read_account
from reactor.model.codec import Damaged, decode, encode
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Key
from reactor.model.reasons import Reason
from reactor.model.records import Backoff, BoundsRecord, MethodName, MoveRecord, NodeRecord
from reactor.store.facts import Wave, market_key
from reactor.store.workload_state import ReusedName
from tests.simulation.simulation import at_rest

FORMAT_ONE = {
    '{"also_leaving":["n2"],"baseline":1,"cause":"interruption","deadline":220.0,"heard":true,'
    '"keep":1,"node":"n1","node_uid":"u","noticed":100.0,"pod":"api-1","pod_uid":"p",'
    '"ready_at":130.25,"revision":"r","started":100.5,"sum":"87d05f8f","v":1,'
    '"workload_uid":"w"}': MoveRecord(
        workload_uid="w",
        baseline=1,
        cause=Cause.INTERRUPTION,
        node="n1",
        node_uid="u",
        pod="api-1",
        pod_uid="p",
        revision="r",
        pods_needed=1,
        from_notice=True,
        noticed=100.0,
        started=100.5,
        deadline=220.0,
        ready_at=130.25,
    ),
    '{"baseline":1,"maximum":1,"minimum":null,"sum":"464dd2e1","v":1}': BoundsRecord(
        baseline=1, minimum=None, maximum=1
    ),
    '{"backoffs":[{"at":2.0,"cause":"drain","count":1,"had_deadline":false,"reason":"TimedOut",'
    '"surge_started":1.0,"until":null,"workload_uid":"w"}],"node_uid":"u","notices":[{"cause":'
    '"drain","heard_at":100.5,"source":"FailedDraining","time":100.0}],'
    '"sum":"aef2f45c","v":1}': NodeRecord(
        node_uid="u",
        notices=(Signal(Cause.DRAIN, "FailedDraining", 100.0, received_at=100.5),),
        backoffs=(
            Backoff(
                workload_uid="w",
                reason=Reason.TIMED_OUT,
                cause=Cause.DRAIN,
                had_deadline=False,
                move_started=1.0,
                count=1,
                at=2.0,
                until=None,
            ),
        ),
    ),
}
FORMAT_TWO = {
    "detach": (
        MoveRecord,
        '{"baseline":1,"cause":"eviction","dark_since":108.0,"deadline":220.0,"down":1.5,'
        '"heard":true,"keep":1,"let_go":true,"method":"detach","missed":true,"node":"n1",'
        '"node_uid":"u","noticed":100.0,"pod":"api-1","pod_hash":"5d","pod_uid":"p",'
        '"ready_at":110.0,"replica_set":"api-5d","revision":"r","source":"a refused eviction",'
        '"spare_lost_at":105.0,"spare_uid":"s","started":100.5,"sum":"3f08a083","v":2,'
        '"workload":"api","workload_uid":"w"}',
    ),
    "offer of two pods": (
        MoveRecord,
        '{"autoscaled":true,"baseline":3,"by_eviction":true,"cause":"blocked","fellows":["o"],'
        '"keep":3,"node":"n1","node_uid":"u","noticed":100.0,"offers_failed":2,'
        '"outcome":"OfferWithdrawn","outcome_message":"No room","pod":"api-1","pod_uid":"p",'
        '"pool":"spot","pool_size":4,"revision":"r","siblings":["q"],"started":100.5,'
        '"sum":"1a1eef9a","v":2,"workload_uid":"w"}',
    ),
    "bounds": (
        BoundsRecord,
        '{"baseline":3,"maximum":3,"minimum":1,"spares":2,"sum":"ca67199b","v":2,'
        '"workload_uid":"w"}',
    ),
    "node": (
        NodeRecord,
        '{"backoffs":[{"after_spare":true,"at":2.0,"cause":"request","count":2,"for_room":true,'
        '"had_deadline":true,"pool":"spot","pool_size":4,"reason":"Looping","surge_started":1.0,'
        '"until":302.0,"workload_uid":"w"}],"draining":true,"node_uid":"u","notices":[{"cause":'
        '"maintenance","event":"0a1b2c3d","heard_at":100.5,"source":"AWS Health Event",'
        '"starts":9000.0,"time":100.0}],"sum":"8783f31f","v":2}',
    ),
}
RELEASE_THREE = {
    "move": (
        MoveRecord,
        '{"baseline":1,"capacity_type":"spot","cause":"wave","early":true,"heard":true,"keep":1,"'
        'method":"detach","node":"n1","node_uid":"u","noticed":100.0,"pod":"api-1","pod_hash":"5d'
        '","pod_uid":"p","replica_set":"api-5d","revision":"r","source":"a wave","started":100.5,'
        '"sum":"3431e017","v":3,"workload":"api","workload_uid":"w"}',
    ),
    "bounds": (
        BoundsRecord,
        '{"baseline":1,"maximum":null,"minimum":1,"raised_at":100.5,"sum":"74369c10","v":1,"workl'
        'oad_uid":"w"}',
    ),
    "node": (
        NodeRecord,
        '{"backoffs":[{"at":2.0,"cause":"wave","count":1,"evicting":true,"had_deadline":false,"me'
        'ssage":"No","reason":"WriteDenied","surge_started":1.0,"until":9.0,"workload_uid":"w"}],'
        '"node_uid":"u","shown":[{"cause":"interruption","deadline":220.0,"source":"taint x","tim'
        'e":100.0}],"sum":"b2b1702e","v":3}',
    ),
}
LEADER_RECORD = (
    '{"early_moves":[{"expires":3700.5,"kind":"Deployment","name":"api","namespace":"shop"}],'
    '"outliving":[{"move":{"baseline":1,"capacity_type":"spot","cause":"wave","early":true,"h'
    'eard":true,"keep":1,"method":"detach","node":"n1","node_uid":"u","noticed":100.0,"pod":"'
    'api-1","pod_hash":"5d","pod_uid":"p","replica_set":"api-5d","revision":"r","source":"a w'
    'ave","started":100.5,"workload":"api","workload_uid":"w"},"namespace":"shop"}],"reused_n'
    'ames":[{"name":"db-0","namespace":"shop","node":"n1","node_uid":"u","pod_uid":"p"}],"rev'
    'erts":[{"by":"argocd","kind":"Deployment","name":"api","namespace":"shop","workload_uid"'
    ':"w"}],"start_ups":[{"kind":"Deployment","name":"api","namespace":"shop","pod_created":5'
    '0.0,"seconds":30.0,"workload_uid":"w"}],"sum":"3e4e4716","v":3,"watching":false,"waves":'
    '[{"expires":1290.0,"market":"m5 in z1","node":"n2","since":90.0}]}'
)
ACCOUNT = (
    '{"apiVersion":"reactor/v1","type":"Move","namespace":"shop","kind":"Deployment","name":"api",'
    '"cause":"interruption","source":"SpotInterrupted","drill":false,"method":"scale",'
    '"pod":"api-1","fromNode":"n1","toNodes":["n2"],"noticed":"2026-12-26T10:00:00Z",'
    '"started":"2026-12-26T10:00:01Z","spareReady":"2026-12-26T10:00:04Z",'
    '"ended":"2026-12-26T10:00:05Z","deadline":"2026-12-26T10:02:00Z","overlapSeconds":3.4,'
    '"downSeconds":0.0,"marginSeconds":116.0,"outcome":"Moved",'
    '"message":"Moved from node n1 to n2","traceId":"","clusterName":"prod"}'
)
CANCELLATION = (
    b'{"apiVersion":"reactor/v1","kind":"DrillCancellation","cause":"interruption","subject":'
    b'{"kind":"Node","name":"n1"},"time":"2026-12-26T10:00:00Z","clusterName":"prod","drill":true}'
)


def fields_in(text):
    return {key: value for key, value in json.loads(text).items() if key not in ("v", "sum")}


def with_checksum(**body):
    canonical = json.dumps(body, sort_keys=True, separators=(",", ":"))
    return json.dumps(body | {"sum": f"{zlib.crc32(canonical.encode()):08x}"})


@pytest.mark.parametrize(("text", "record"), FORMAT_ONE.items(), ids=["surge", "bounds", "node"])
def test_format_one_is_read_whole_however_it_is_spaced(text, record):
    assert decode(type(record), text) == record
    assert decode(type(record), json.dumps(json.loads(text), indent=2)) == record
    assert decode(type(record), encode(record)) == record


@pytest.mark.parametrize(("kind", "text"), FORMAT_TWO.values(), ids=FORMAT_TWO)
def test_format_two_loses_nothing_between_reading_and_writing(kind, text):
    assert fields_in(encode(decode(kind, text))) == fields_in(text)


@pytest.mark.parametrize(("kind", "text"), RELEASE_THREE.values(), ids=RELEASE_THREE)
def test_the_records_of_the_third_release_lose_nothing_between_reading_and_writing(kind, text):
    assert fields_in(encode(decode(kind, text))) == fields_in(text)


def test_a_released_account_and_a_released_cancellation_are_read_whole():
    assert json.loads(ACCOUNT).items() <= read_account(json.loads(ACCOUNT)).items()
    [notice] = Decoder().decode(CANCELLATION).notices
    assert (notice.subject.name, notice.cluster, notice.withdraws) == ("n1", "prod", True)


def test_the_method_restart_is_read_as_the_first_three_releases_spelled_it():
    body = fields_in(next(iter(FORMAT_ONE)))
    record = decode(MoveRecord, with_checksum(v=1, restart=True, **body))

    assert record.method is MethodName.RESTART
    assert fields_in(encode(record)).keys() == body.keys() - {"also_leaving"} | {"method"}


def test_all_that_the_third_release_left_on_the_lease_is_read():
    sim, key = at_rest()
    backoff = fields_in(RELEASE_THREE["node"][1])["backoffs"][0]
    notice = {"cause": "drain", "heard_at": 100.5, "source": "FailedDraining", "time": 100.0}
    on_a = {"backoffs": [backoff | {"workload_uid": sim.workload(key).uid}], "notices": [notice]}
    nodes = json.dumps({"a": with_checksum(v=3, node_uid="u", **on_a)})
    annotations = {"reactor/leader": LEADER_RECORD, "reactor/notices": nodes, "reactor/state": "?"}

    state = leader_state.read(annotations, sim.cache)

    by_key = {workload.key: workload for workload in state.workloads}
    api, db = by_key[Key("Deployment", "shop", "api")], by_key[Key("StatefulSet", "shop", "db")]
    assert not state.watching
    assert (api.reverted_by, api.next_early_move, api.last_start.seconds) == ("argocd", 3700.5, 30)
    assert api.move == decode(MoveRecord, RELEASE_THREE["move"][1])
    assert db.reused_names == (ReusedName(name="db-0", pod_uid="p", node="n1", node_uid="u"),)
    assert [(one.node_uid, one.until) for one in by_key[key].backoffs] == [("u", 9.0)]
    assert state.waves == (Wave(key=market_key("m5 in z1"), node="n2", since=90, expires=1290),)
    assert [one.notices[0].source for one in state.notices] == ["FailedDraining"]


def test_a_back_off_that_an_earlier_release_stored_on_a_node_still_holds_and_leaves_the_node():
    sim, key = at_rest()
    node = sim.truth.node("a")
    released = list(FORMAT_ONE.values())[-1].backoffs[0]
    backoff = released.with_fields(workload_uid=sim.workload(key).uid, until=sim.now + 100)
    sim.put(node, unschedulable=True, record=NodeRecord(node_uid=node.uid, backoffs=(backoff,)))

    for _ in range(2):
        sim.restart()
        sim.settle()
        assert sim.status(key).reason is Reason.BACKING_OFF
        assert sim.truth.node("a").record is None
    sim.now += 100
    sim.settle()
    assert sim.workload(key).replicas == 2


def test_a_field_that_a_later_release_adds_is_passed_over():
    text = with_checksum(v=1, baseline=1, minimum=1, maximum=1, later="x")
    assert decode(BoundsRecord, text) == BoundsRecord(baseline=1, minimum=1, maximum=1)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "null",
        "[]",
        '"v"',
        "[" * 5000,
        '{"v":1}',
        with_checksum(v=1),
        with_checksum(v=1, baseline="1", minimum=1, maximum=1),
    ],
    ids=range(8),
)
def test_anything_else_is_damaged(text):
    assert isinstance(decode(BoundsRecord, text), Damaged)
