"""An error, an overload or an odd Eviction lets no protected pod go."""

import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from reactor.lab.processes import LOOPBACK
from reactor.server.evictions import MOST_BYTES
from tests.webhook.test_one_label import labelled

WORKLOADS = 40


def test_no_annotation_on_an_eviction_gets_it_past_the_hold(world):
    *_, story = labelled(world)
    [pod] = story.serving()
    world.start_with_webhook()
    senders = ("move", "probe", "anything", "x" * 400)

    for sender in senders:
        status, words = world.evict(pod, {"reactor/sender": sender}, dryRun=["All"])
        assert (status, "disruption budget" in words) == (429, True)
    for size in (MOST_BYTES, 10 * MOST_BYTES):
        status, words = world.evict(pod, {"padding": "x" * size})
        assert (status, "reactor cannot read this eviction" in words) == (413, True)
    assert world.evict(pod, {"reactor/sender": "move"})[0] == 429
    assert not story.had_gap


def test_reactors_own_eviction_passes_on_a_cluster_that_cannot_say_who_a_client_is(world, proxy):
    a, b, story = labelled(world, labels={"method": "detach"})
    proxy.intercept = lambda one: one.resource == "selfsubjectreviews" and not one.refuse(404)
    world.start_with_webhook(server=proxy.url)

    world.interrupt(a)

    world.expect_moved(story, to=b, counts=[1])


def test_after_a_bug_in_the_rules_only_a_pod_that_has_not_opted_in_passes(world, tmp_path):
    *_, story = labelled(world)
    stranger = world.deploy("stranger", budget=False, labels={"enabled": None})
    bug = "import reactor.eviction.rulings as rulings\nrulings.rule_on = lambda *_, **__: 1 / 0\n"
    (tmp_path / "sitecustomize.py").write_text(bug)
    arguments, environment = world.release.command()
    command = [sys.executable, "-m", "reactor", *arguments, *world.webhook.flags()]
    command += [f"--http-address={LOOPBACK}:0", f"--kafka-topic={world.topic}"]
    service = world.lab.spawn("buggy", command, environment | {"PYTHONPATH": str(tmp_path)})
    world.cleanups.append(service.kill)
    world.until(lambda: '"started"' in service.output())
    world.webhook.wait(world.namespace)

    assert [world.evict(one.serving()[0])[0] for one in (story, stranger)] == [429, 201]
    assert "ZeroDivisionError" in service.output()


@pytest.mark.parametrize("fault", ["fails", "hangs"])
def test_a_ruling_that_cannot_be_confirmed_in_time_is_a_refusal(world, proxy, fault):
    *_, pair = labelled(world, spec={"replicas": 2})
    stranger = world.deploy("stranger", budget=False, labels={"enabled": None})
    is_broken = []

    def break_pods(request):
        if request.resource != "pods" or not (request.is_watch or is_broken):
            return False
        if request.is_watch:
            request.relay(request.forward(), lambda: not is_broken)
        else:
            proxy.closed.wait(10 * (fault == "hangs"))
            request.refuse(500)
        return True

    proxy.intercept = break_pods
    world.start_with_webhook(server=proxy.url)
    is_broken.append(True)
    unseen = world.deploy("unseen", budget=False)

    answers = [world.evict(one.serving()[0])[0] for one in (pair, unseen, stranger)]

    assert answers == [429, 429, 201]


def test_a_review_without_the_token_starts_nothing_but_is_answered_truly(world):
    *_, story = labelled(world)
    pair = world.deploy("pair", budget=False, spec={"replicas": 2})
    world.start_with_webhook()
    pool = urllib3.PoolManager(ca_certs=str(world.lab.authority.certificate), retries=False)
    plain = world.webhook.url.rpartition("/")[0]

    def is_allowed(url, pod):
        request = {"uid": "u", "namespace": world.namespace, "name": pod["metadata"]["name"]}
        review = {"request": request | {"object": {"kind": "Eviction"}}}
        return pool.request("POST", url, body=json.dumps(review)).json()["response"]["allowed"]

    for url in (plain, f"{plain}/guessed", f"{plain}/%C3%A9"):
        assert [is_allowed(url, one.serving()[0]) for one in (story, pair)] == [False, True]
    world.expect_quiet()
    assert world.writes() == []
    assert "pair-" not in str(world.api.get("Lease", "reactor", "reactor"))

    assert not is_allowed(world.webhook.url, story.serving()[0])
    world.event("SurgeStarted")


def test_a_new_token_counts_as_soon_as_its_file_has_it(world):
    labelled(world)
    registered = world.webhook.token_file.read_text()
    world.webhook.token_file.write_text("an-earlier-token-of-some-length\n")
    world.start(*world.webhook.flags())
    assert not world.webhook.is_reached(world.namespace)

    world.webhook.token_file.write_text(f"{registered}\r\n")

    world.webhook.wait(world.namespace)


def test_of_many_pairs_that_are_evicted_at_once_one_pod_each_passes(world):
    world.nodes()
    names = [f"pair-{number}" for number in range(WORKLOADS)]
    for name in names:
        world.api.create(world.manifest(name, startup=0.05, spec={"replicas": 2}))
    stories = [world.story(name) for name in names]
    world.until(lambda: all(len(story.serving()) == 2 for story in stories), seconds=120)
    world.lab.kubelets.startups.update(dict.fromkeys(names, "never"))
    world.cleanups.append(world.lab.kubelets.startups.clear)
    world.start_standby(*world.second_webhook.flags())
    world.start_standby(*world.webhook.flags())
    world.webhook.wait(world.namespace)
    writes_before = lease_writes(world)
    pods, passed = [pod for story in stories for pod in story.serving()], Counter()

    def evict_the_rest():
        with ThreadPoolExecutor(2 * WORKLOADS) as pool:
            answers = list(pool.map(world.evict, pods))
        for pod, (status, _) in zip(list(pods), answers, strict=True):
            if status == 201:
                pods.remove(pod)
                passed[pod["metadata"]["labels"]["app"]] += 1
        return len(passed) == WORKLOADS

    world.until(evict_the_rest)

    assert set(passed.values()) == {1}
    assert not any(story.had_gap for story in stories)
    assert lease_writes(world) - writes_before < WORKLOADS, "the evictions shared no writes"


def lease_writes(world):
    entries = (one for one in world.audited() if one["objectRef"]["resource"] == "leases")
    return sum(one["responseStatus"]["code"] == 200 for one in entries)


def test_replicas_that_can_have_no_spare_still_go_one_after_another(world):
    spec = {"replicas": 2, "strategy": {"type": "Recreate"}}
    a, b, story = labelled(world, spec=spec, labels={"up-to-replicas": "2"}, startup=1)
    world.start_with_webhook()

    assert world.drain(a).wait(60) == 0

    world.until(lambda: story.nodes() == [b, b])
    assert (story.counts, story.had_gap) == ([2], False)
