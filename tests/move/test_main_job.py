import json
import time

from harness.forked import run_cli
from reactor.lab import manifests


def test_a_kafka_message_alone_moves_a_singleton_and_leaves_its_neighbour_alone(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    neighbour = world.deploy("other", on=a, labels={"enabled": None})
    service = world.start()

    world.interrupt(a)

    world.expect_moved(story, to=b)
    world.event("Moved")
    assert world.reasons() == ["SurgeStarted", "SpareReady", "Moved"]
    assert neighbour.nodes() == [a]
    assert world.writes()[:2] == [("nodes", a), ("deployments", "api")]
    assert not [name for _, name in world.writes() if name.startswith("other")]
    metrics = service.metrics()
    assert metrics['reactor_notices_total{cause="interruption",outcome="accepted"}'] == 1
    assert metrics['reactor_surges_total{outcome="Moved"}'] == 1
    assert metrics["reactor_notice_to_ready_seconds_count"] == 1
    assert metrics["reactor_extra_replica_seconds_total"] >= 0.4
    assert metrics["reactor_downtime_seconds_total"] == 0
    world.expect_quiet()
    assert service.stop() == 0


def test_a_drain_that_hangs_without_reactor_completes_with_it(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    drain = world.drain(a)
    world.until(lambda: "disruption budget" in drain.output(), "the eviction to be refused")
    assert drain.running

    world.start()

    assert drain.wait(60) == 0
    world.until(lambda: story.counts[-1] == 1 and story.nodes() == [b])
    assert not story.had_gap
    world.expect_clean()


def test_killed_in_each_phase_it_ends_the_same_in_the_same_trace(world, proxy, collector):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"scale-down-after": "1h"})
    world.hold_starts(b)
    service = world.start(server=proxy.url, environment=collector.environment)
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"

    def die_before(request_matches):
        def intercept(request):
            if request.is_write and request_matches(request):
                proxy.intercept = lambda request: False
                service.kill()
                request.hang_up()
                return True
            return False

        proxy.intercept = intercept

    def record():
        return json.loads(world.get()["metadata"]["annotations"].get("reactor/surge", "{}"))

    die_before(lambda request: request.resource == "deployments")
    world.interrupt(a, headers={"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    world.until(lambda: not service.running, "the kill after the fence")
    assert (world.fenced(), story.counts) == ([a], [1])
    service.start()

    world.until(lambda: collector.named("scale-up"), "the wait to begin")
    world.restart(service)

    available = time.time()
    world.ready_on(b, story)
    world.until(lambda: "ready_at" in record() and collector.named("wait"), "the timer to begin")
    service.kill()
    # Shortened only now, so that a slow restart cannot let the timer end before the kill.
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/scale-down-after": "5s"}}})
    die_before(lambda request: b'"replicas":1' in request.body)
    service.start()

    world.until(lambda: not service.running, "the kill in the hand-over")
    assert any("deletion-cost" in mark for mark in world.marks())
    service.start()

    world.expect_moved(story, to=b)
    assert story.replicas[-1][0] - available >= 5
    surge = world.until(lambda: collector.named("surge"))
    stages = [
        span for span in collector.spans if span.parent_span_id == collector.named("wait").span_id
    ]
    assert [span.name for span in stages] == ["wait-for-node", "pull", "start"]
    steps = [span for span in collector.spans if span is not surge and span not in stages]
    assert [span.name for span in steps] == [
        "notice",
        "fence",
        "scale-up",
        "wait",
        "timer",
        "hand-over",
    ]
    assert {span.trace_id.hex() for span in collector.spans} == {trace}
    assert surge.parent_span_id.hex() == "00f067aa0ba902b7"
    assert {span.parent_span_id for span in steps} == {surge.span_id}
    assert {e["trace_id"] for e in service.entries() if e.get("reason") == "Moved"} == {trace}


def test_a_drain_that_is_called_off_keeps_the_original_pod(world):
    a, _ = world.nodes()
    story = world.deploy(on=a, labels={"scale-down-after": "1h"})
    world.start()
    world.cordon(a)
    world.event("SpareReady")

    world.cordon(a, on=False)

    world.expect_stayed(story)
    world.event("CalledOff")
    world.expect_clean()
    world.expect_quiet()


def test_a_spare_that_never_schedules_is_given_up_once_in_the_schedulers_words(world):
    a = world.node("a")
    story = world.deploy(on=a)
    service = world.start()
    world.interrupt(a)
    world.until(lambda: "Unschedulable" in str(list(story.pods.values())), "the scheduler's word")

    world.time_out()

    message = world.event("TimedOut")["message"]
    assert "untolerated taint" in message
    assert "for scheduling. " in message  # where the scheduler's own sentence ends
    world.expect_stayed(story)
    world.restart(service)
    service.wait_for_kafka()
    world.interrupt(a)
    world.caught_up(service)
    world.expect_quiet()
    assert story.counts == [1, 2, 1]


def test_an_unreadable_message_is_counted_logged_with_its_position_and_skipped(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start()

    for value in (None, b"\x1b[2Jnot json", manifests.spot_warning(a)):
        world.publish(value, partition=1)

    world.expect_moved(story, to=b)
    assert service.metric('reactor_messages_total{outcome="unreadable"}') == 1
    entry = next(e for e in service.entries() if "unreadable" in e["event"])
    assert (entry["topic"], entry["partition"], entry["offset"]) == (world.topic, 1, 1)
    assert "\x1b" not in service.output()


def test_a_set_up_that_cannot_work_is_warned_of_once_however_many_messages_show_it(world):
    service = world.start()
    pointer = {"kind": "Event", "apiVersion": "v1", "namespace": "default", "name": "e"}

    for message in (pointer, "Failed to drain node", b"\x00\x00\x00\x00\x07avro") * 5:
        world.publish(message)

    world.until(lambda: service.metric('reactor_messages_total{outcome="unreadable"}') == 15)
    causes = ("Reference mode", "encoding: raw", "Avro")
    assert [service.output().count(cause) for cause in causes] == [1, 1, 1]


def test_a_dry_run_reports_and_writes_nothing(world):
    a, _ = world.nodes()
    story = world.deploy(on=a)
    lease = world.api.get("Lease", "reactor", "reactor")
    service = world.start("--dry-run")

    world.interrupt(a)

    world.until(lambda: "scaling from 1 to 2" in service.output())
    world.expect_quiet()
    assert (world.writes(), world.events(), story.counts) == ([], [], [1])
    assert world.api.get("Lease", "reactor", "reactor") == lease


def test_at_rest_it_is_healthy_and_writes_nothing(world):
    a, _ = world.nodes()
    world.deploy(on=a)
    service = world.start("--watch-timeout=1s")

    world.expect_quiet(2.5)

    assert (world.writes(), world.events()) == ([], [])
    assert [service.fetch(route)[0] for route in ("/healthz", "/readyz")] == [200, 200]
    assert service.metric("reactor_protected_workloads") == 1


def test_a_missing_permission_is_one_line_that_names_it(world):
    token = world.release.token("reactor-bridge")
    kubeconfig = world.lab.control_plane.write_kubeconfig("weak", {"token": token})

    result = run_cli("run", f"--kubeconfig={kubeconfig}", "--http-address=127.0.0.1:0")

    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "may not list namespaces" in line
    assert "RBAC" in line


def test_more_objects_than_one_page_holds_are_all_seen(world):
    a = world.node("a")
    for number in range(260):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
        world.create("PersistentVolumeClaim", f"c{number:03}", spec=spec)
    world.cleanups.append(lambda: world.api.delete("PersistentVolumeClaim", world.namespace))
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "c259"}}]
    world.deploy(pod={"volumes": volumes, "nodeName": a})

    findings = world.cli_json("explain", "deploy/api", "-n", world.namespace)["findings"]

    assert "c259" in findings[0]["message"]
