import signal
import time

import pytest

from reactor.kube import lease
from reactor.operations.history import account_in

SHORT_LEASE = "--lease-duration=6s"


def leads(service):
    return service.metric("reactor_leader") == 1


def moment_of(service, event):
    return [entry["timestamp"] for entry in service.entries() if entry["event"] == event][-1]


def pair(world, **leader_options):
    leader = world.start(SHORT_LEASE, **leader_options)
    standby = world.start_standby(SHORT_LEASE)
    assert (leads(leader), leads(standby)) == (True, False)
    return leader, standby


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_standby_finishes_a_running_surge_and_loses_no_notice(world, number):
    a, b, c = world.nodes(3)
    running, later = world.deploy("running", on=a), world.deploy("later", on=b)
    world.hold_starts(c)
    leader, standby = pair(world)
    world.taint(b, {"key": "example.com/full", "effect": "NoSchedule"})
    world.interrupt(a)
    world.until(lambda: running.counts == [1, 2])

    # Not waited for: the process stays in the table, as that of a leader on another machine does.
    leader.signal(number)
    world.interrupt(b)
    world.until(lambda: leads(standby), "the standby to take over")

    world.ready_on(c, running), world.ready_on(c, later)
    world.until(lambda: all(s.nodes() == [c] and s.counts == [1, 2, 1] for s in (running, later)))
    assert not running.had_gap
    assert not later.had_gap
    world.expect_clean()


@pytest.mark.parametrize("ended_the_move", [True, False])
def test_a_standby_whose_watch_had_gone_silent_is_not_misled_by_a_pod_that_has_gone(
    world, proxy, ended_the_move
):
    a, b = world.nodes()
    story = world.deploy(on=a)
    [old], silenced, looked_up = story.serving(), [], []

    def watches_running_pods(request):
        return request.resource == "pods" and request.is_watch and "Succeeded" in request.path

    opened = []
    proxy.intercept = lambda request: opened.append(watches_running_pods(request))
    leader = world.start("--watch-timeout=10m", server=proxy.url)
    world.until(lambda: any(opened), "the leader's own watch, which is to go on working")

    def intercept(request):
        if watches_running_pods(request):
            silenced.append(request)
            request.relay(request.forward(), passes=lambda: False)
            return True
        if not leader.running and request.path.endswith(old["metadata"]["name"]):
            looked_up.append(request)
        is_ending = request.is_write and b'"reactor/surging":null' in (request.body or b"")
        if is_ending and leader.running and not ended_the_move:
            leader.kill()
            request.hang_up()
            return True
        return False

    proxy.intercept = intercept
    standby = world.launch("--watch-timeout=10m", server=proxy.url)
    world.until(lambda: silenced and standby.is_ready())

    world.cordon(a)
    world.expect_moved(story, to=b)
    leader.stop()

    world.until(lambda: looked_up or len(story.counts) > 3, "the new leader to act")
    world.expect_quiet()
    assert story.counts == [1, 2, 1]
    assert "NotMoved" not in world.reasons()


def test_a_clean_stop_gives_the_lease_up(world):
    assert world.start().stop() == 0
    assert world.api.get("Lease", "reactor", "reactor")["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize("fault", ["hang", "503"])
def test_a_leader_that_cannot_renew_stops_before_the_standby_starts(world, proxy, fault):
    leader, standby = pair(world, server=proxy.url)
    failed = []

    def leases_fail(request):
        if request.resource != "leases":
            return False
        failed.append(request.command)
        if fault == "hang":
            proxy.closed.wait()
        elif len(failed) % 2:
            request.answer(503, b"upstream connect error")
        else:
            request.hang_up()
        return True

    proxy.intercept = leases_fail

    world.until(lambda: leads(standby))
    assert "PUT" in failed
    assert not leads(leader)
    assert moment_of(leader, "lost the lease; standing by") < moment_of(standby, "leading")


def test_a_leader_frozen_past_its_lease_changes_nothing_when_it_wakes(world, proxy):
    a, b = world.nodes()
    story = world.deploy(on=a)
    leader, standby = pair(world, server=proxy.url)
    late = []

    def freeze_with_a_write_in_flight(request):
        if request.is_write and request.resource == "deployments" and not late:
            late.append("held")
            leader.signal(signal.SIGSTOP)
            world.until(lambda: "woken" in late, seconds=120)
            response = request.forward()
            late.append(response.status)
            request.relay(response)
            return True
        if request.is_write and late:
            late.append(request.path)
        return False

    proxy.intercept = freeze_with_a_write_in_flight
    frozen_at = time.monotonic()
    world.interrupt(a)
    world.expect_moved(story, to=b)
    assert leads(standby)
    assert time.monotonic() - frozen_at > lease.LeaseTimes(6).write_window

    late.append("woken")
    leader.signal(signal.SIGCONT)

    world.until(lambda: "standing by" in leader.output() and len(late) > 2)
    world.expect_quiet()
    assert late == ["held", "woken", 409]
    assert (story.counts, world.marks()) == ([1, 2, 1], [])


def test_outside_a_cluster_a_killed_process_restarts_with_no_further_flag(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.lab.reactor("run")
    world.services.append(service)
    world.cleanups.append(lambda: world.api.delete("Lease", "default", "reactor"))
    world.until(lambda: leads(service))

    world.restart(service)
    world.cordon(a)

    world.expect_moved(story, to=b)


def accounts_in(world, name="api"):
    return [one["reason"] for one in world.events(name) if "annotations" in one["metadata"]]


@pytest.mark.parametrize("event_lands", [False, True])
@pytest.mark.parametrize("method", ["scale", "detach"])
def test_a_leader_that_dies_as_it_sends_an_account_leaves_exactly_one(
    world, proxy, method, event_lands
):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"method": method})
    leader = world.start(server=proxy.url)
    standby = world.start_standby()

    def die_at_the_account(request):
        if request.resource != "events" or b"reactor/account" not in (request.body or b""):
            return False
        if event_lands:
            request.forward()
        leader.kill()
        request.hang_up()
        return True

    proxy.intercept = die_at_the_account
    world.cordon(a)

    world.until(lambda: leads(standby) and story.nodes() == [b])
    world.until(lambda: not world.posted_state().accounts, "the account to be sent")
    assert accounts_in(world) == ["Moved"]


def test_a_pod_that_was_let_go_is_accounted_for_by_the_next_leader(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False, spec={"strategy": {"type": "Recreate"}})
    world.hold_starts(b)
    leader, standby = pair(world)
    world.taint(a, {"key": "example.com/full", "effect": "NoSchedule"})

    leader.signal(signal.SIGSTOP)
    assert world.evict(*story.serving())[0] == 201
    world.until(lambda: leads(standby))
    world.ready_on(b, story)

    world.event("LetGo")
    assert accounts_in(world) == ["LetGo"]


def test_a_lease_with_no_room_for_the_state_is_still_renewed(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start(SHORT_LEASE)
    annotations = world.api.get("Lease", "reactor", "reactor")["metadata"]["annotations"]
    room = 256 * 1024 - sum(len(name) + len(text) for name, text in annotations.items())
    world.cleanups.append(lambda: world.annotate_lease({"filler": None}))
    world.annotate_lease({"filler": "x" * (room - 20)})

    world.cordon(a)

    world.expect_moved(story, to=b)
    world.event("Moved")
    assert "the lease was renewed without the leader's state" in service.output()
    assert "lost the lease" not in service.output()


@pytest.mark.parametrize("method", ["scale", "detach"])
def test_a_gap_that_only_the_standby_saw_is_in_the_account(world, method):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"method": method})
    world.hold_starts(b)
    leader, _ = pair(world)
    world.cordon(a)
    world.pods_on(b, story)
    world.expect_quiet()

    leader.signal(signal.SIGSTOP)
    world.lab.kubelets.kill_node(a)
    time.sleep(3)
    world.ready_on(b, story)

    assert account_in(world.event("Moved"))["downSeconds"] == pytest.approx(3, abs=1.5)


def test_releasing_one_namespace_keeps_the_back_offs_of_the_others(world):
    a = world.node("a")
    world.deploy(on=a, labels={"timeout": "1s"})
    service = world.start()
    world.cordon(a)
    world.event("TimedOut")
    service.stop()

    assert world.cli("release", "-n", "default").returncode == 0
    assert world.posted_backoffs()
    assert world.cli("release", "-n", world.namespace).returncode == 0
    assert not world.posted_backoffs()
