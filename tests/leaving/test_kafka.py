import base64
import json
import time

import orjson
import pytest
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewPartitions

from harness.forked import run_cli
from reactor.lab import manifests
from reactor.lab.kafka import USER
from reactor.lab.processes import LOOPBACK, free_port

UNKNOWN = 'reactor_notices_total{cause="interruption",outcome="unknown_node"}'
CONNECTED = "reactor_kafka_connected"


def committed(world):
    question = ConsumerGroupTopicPartitions(
        world.topic, [TopicPartition(world.topic, n) for n in (0, 1)]
    )
    answer = world.lab.kafka.admin.list_consumer_group_offsets([question])[world.topic].result(60)
    return [p.offset for p in sorted(answer.topic_partitions, key=lambda p: p.partition)]


def unsigned_token():
    claims = {"sub": USER, "iat": int(time.time()) - 5, "exp": int(time.time()) + 3600}
    parts = (
        base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=")
        for p in ({"alg": "none"}, claims)
    )
    return b".".join(parts).decode() + "."


def secured(world, apache, tmp_path, way, password=None):
    """The flags and the environment for one of the broker's listeners."""
    listener = way if way in ("TLS", "MTLS") else "SASL"
    flags = [
        f"--kafka-brokers={apache.listeners[listener]}",
        f"--kafka-topic={world.topic}",
        f"--kafka-ca-file={world.lab.authority.certificate}",
        f"--kafka-security-protocol={'SASL_SSL' if listener == 'SASL' else 'SSL'}",
    ]
    secret, environment = tmp_path / "secret", {}
    if way == "MTLS":
        certificate, key = world.lab.authority.issue("client")
        flags += [f"--kafka-cert-file={certificate}", f"--kafka-key-file={key}"]
    elif way == "OAUTHBEARER":
        secret.write_text(unsigned_token() + "\n")
        flags += [f"--kafka-sasl-mechanism={way}", f"--kafka-token-file={secret}"]
    elif way == "PLAIN":
        environment = {
            "REACTOR_KAFKA_USERNAME": USER,
            "REACTOR_KAFKA_PASSWORD": password or apache.password,
        }
    elif listener == "SASL":
        secret.write_text((password or apache.password) + "\r\n")
        flags += [
            f"--kafka-sasl-mechanism={way}",
            f"--kafka-username={USER}",
            f"--kafka-password-file={secret}",
        ]
    return flags, environment


@pytest.mark.parametrize(
    "way", ["TLS", "MTLS", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
)
def test_it_publishes_and_consumes_however_kafka_is_secured(world, apache, tmp_path, way):
    flags, environment = secured(world, apache, tmp_path, way)
    service = world.start(*flags, "--log-level=debug", environment=environment)

    result = run_cli("notify", "somewhere", *flags, environment=environment)

    assert result.returncode == 0, result.stderr
    world.until(lambda: service.metric(UNKNOWN) == 1)
    assert apache.password not in service.output() + result.stdout + result.stderr


def test_a_wrong_password_is_named_and_a_corrected_one_is_picked_up(world, apache, tmp_path):
    flags, _ = secured(world, apache, tmp_path, "SCRAM-SHA-512", password="hunter2")
    service = world.launch(*flags)

    world.until(lambda: "user name or password is wrong" in service.output())

    assert service.is_ready()
    assert "hunter2" not in service.output()
    (tmp_path / "secret").write_text(apache.password)
    service.wait_for_kafka()


def test_other_mistakes_in_connecting_are_named(world, apache, tmp_path):
    def complaint(*flags, environment=None):
        result = run_cli("notify", "somewhere", *flags, environment=environment)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1), result.stderr
        return result.stderr

    tls, _ = secured(world, apache, tmp_path, "TLS")
    plain, wrong = secured(world, apache, tmp_path, "PLAIN", password="hunter2")
    assert "password is wrong" in complaint(*plain, environment=wrong)
    assert "--kafka-ca-file" in complaint(*(flag for flag in tls if "ca-file" not in flag))
    assert "client certificate" in complaint(
        f"--kafka-brokers={apache.listeners['MTLS']}", *tls[1:]
    )
    assert "expects PLAINTEXT" in complaint(tls[0])
    assert "--kafka-brokers" in complaint(f"--kafka-brokers={LOOPBACK}:{free_port()}")


def test_a_mistyped_topic_is_named_and_not_created_and_the_others_are_read(world, apache):
    late = f"{world.topic}-late"
    service = world.launch(f"--kafka-topic={world.topic},{late}")

    world.until(lambda: f"the topic {late} does not exist" in service.output())
    world.interrupt("somewhere")
    world.until(lambda: service.metric(UNKNOWN) == 1)
    assert service.metric(CONNECTED) == 0
    assert late not in apache.admin.list_topics(timeout=30).topics

    apache.create_topic(late)
    apache.publish(late, manifests.spot_warning("elsewhere"))
    world.until(lambda: service.metric(UNKNOWN) == 2 and service.metric(CONNECTED))


def send_batch(world, values, codec, partition=0):
    roomy = dict.fromkeys(("batch.size", "message.max.bytes"), 100_000_000)
    settings = {"compression.codec": codec, "linger.ms": 30_000, **roomy}  # sent by the flush alone
    producer = world.lab.kafka.new_producer(**settings)
    producer.list_topics(world.topic, 30)
    for value in values:
        producer.produce(world.topic, value, partition=partition)
    assert producer.flush(60) == 0


def first_segment(world):
    return next((world.lab.kafka.data / f"{world.topic}-0").glob("*.log"))


def test_every_codec_is_read(world, apache):
    codecs, notice = ("gzip", "snappy", "lz4", "zstd"), manifests.spot_warning("somewhere")
    for codec in codecs:
        send_batch(world, [notice] * 20, codec)  # a batch that does not shrink is sent as it is
    assert first_segment(world).stat().st_size < 20 * len(notice)

    service = world.start()

    world.until(lambda: service.metric(UNKNOWN) == 20 * len(codecs))


@pytest.mark.parametrize("codec", ["none", "zstd"])
def test_a_corrupt_batch_costs_only_its_own_records(world, apache, codec):
    notice = manifests.spot_warning("somewhere")
    send_batch(world, [notice] * 2, codec)
    send_batch(world, [b"to be damaged" * 20] * 3, codec)
    end = first_segment(world).stat().st_size
    send_batch(world, [notice], codec)
    send_batch(world, [notice] * 4, codec, partition=1)
    with first_segment(world).open("r+b") as log:
        log.seek(end - 20)
        log.write(b"DAMAGED" * 2)

    service = world.start()

    world.until(lambda: committed(world) == [6, 4])
    assert service.metric(UNKNOWN) == 7
    assert service.metric('reactor_messages_total{outcome="corrupt"}') == 3


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_a_batch_that_unpacks_past_the_limit_costs_only_its_own_records(world, apache, codec):
    notice, padding = manifests.spot_warning("somewhere"), b" " * 3 * 1024 * 1024
    for _ in range(4):  # together past the limit, but each within it
        send_batch(world, [notice + padding], codec)
    send_batch(world, [notice + padding] * 3, codec)
    send_batch(world, [notice], codec)

    service = world.start()

    world.until(lambda: committed(world) == [8, 0])
    assert service.metric(UNKNOWN) == 5
    assert service.metric('reactor_messages_total{outcome="unreadable"}') == 3
    [entry] = [entry for entry in service.entries() if "8 MiB" in entry.get("problem", "")]
    assert [entry[field] for field in ("partition", "first", "last")] == [0, 4, 6]


def test_an_offset_is_committed_only_once_its_notice_is_on_the_node(world, apache, proxy):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start(server=proxy.url)
    world.until(lambda: committed(world) == [0, 0])
    refused = []

    def nodes_are_unwritable(request):
        if request.is_write and request.resource == "nodes":
            refused.append(request.refuse(500))
            return True
        return False

    proxy.intercept = nodes_are_unwritable
    world.interrupt(a, partition=0)
    world.until(lambda: len(refused) >= 5)  # well over the interval between commits
    assert committed(world) == [0, 0]
    service.kill()
    proxy.intercept = lambda request: False
    service.start()

    world.expect_moved(story, to=b)
    world.until(lambda: committed(world) == [1, 0])


def test_while_kafka_is_down_it_stays_ready_protects_from_node_state_and_resumes(world, apache):
    a, b, c = world.nodes(3)
    first, second = world.deploy("first", on=a), world.deploy("second", on=b)
    (
        world.cordon(b),
        world.patch(
            "Deployment", "second", {"metadata": {"labels": {"reactor/on-cordon": "false"}}}
        ),
    )
    service = world.start()

    apache.process.kill()
    try:
        world.until(lambda: service.metric(CONNECTED) == 0, "the outage to show")
        world.restart(service)  # and now it is down at the start, too
        service.wait_until(service.is_ready)
        world.cordon(a)
        world.expect_moved(first, to=c)
        assert (service.metric(CONNECTED), service.metric("reactor_kafka_expected")) == (0, 1)
    finally:
        apache.process.start()
        apache.wait()

    world.interrupt(b)
    world.expect_moved(second, to=c)


def test_kafka_restarted_during_a_burst_loses_no_notice(world, apache):
    *leaving, home = world.nodes(7)
    stories = [world.deploy(f"w{n}", on=node, startup=0.1) for n, node in enumerate(leaving)]
    service = world.start("--max-fenced-share=100%")
    noise = orjson.dumps(manifests.node_event("pod", "Pulled", "x" * 500, "Pod"))
    before = apache.process.pid

    for number, node in enumerate(leaving):
        for _ in range(500):
            apache.producer.produce(world.topic, noise)
        if number == 3:
            apache.process.kill()
            apache.process.start()
        apache.producer.produce(world.topic, manifests.spot_warning(node))
        apache.producer.flush(0.1 if number >= 3 else 60)
    apache.wait()
    assert apache.producer.flush(120) == 0

    world.until(
        lambda: all(s.nodes() == [home] and s.counts[-1] == 1 for s in stories), seconds=120
    )
    assert apache.process.pid != before
    assert not any(story.had_gap for story in stories)
    assert service.running


def test_a_rebalance_and_new_partitions_lose_no_notice(world, apache):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start()
    stranger = Consumer(
        {"bootstrap.servers": apache.address, "group.id": world.topic, "log_level": 0}
    )
    stranger.subscribe([world.topic])
    world.until(lambda: stranger.poll(0.1) or stranger.assignment(), "the group to rebalance")
    world.caught_up(service)
    world.until(lambda: "a --kafka-group of its own" in service.output())
    stranger.close()

    apache.admin.create_partitions([NewPartitions(world.topic, 3)])[world.topic].result(60)
    producer = apache.new_producer()
    world.until(
        lambda: len(producer.list_topics(world.topic, 30).topics[world.topic].partitions) == 3
    )
    producer.produce(world.topic, manifests.spot_warning(a), partition=2)
    assert producer.flush(60) == 0

    world.expect_moved(story, to=b)


def test_replaying_the_whole_topic_causes_no_surge(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start()
    world.interrupt(a), world.tell(a, "FailedDraining")
    world.expect_moved(story, to=b)
    service.stop()
    before = world.writes()

    replaying = world.start(f"--kafka-group={world.topic}-again")

    world.until(lambda: replaying.metric('reactor_messages_total{outcome="notice"}') == 2)
    world.expect_quiet()
    assert (story.counts, world.writes()) == ([1, 2, 1], before)


def test_a_flood_of_forged_notices_fences_no_more_than_the_allowed_share(world):
    # With eight nodes, the cap would rightly widen to four while only four notices had been read.
    nodes = world.nodes(7)
    stories = [world.deploy(f"w{n}", on=node, startup=0.1) for n, node in enumerate(nodes)]
    fenced, peak = set(), [0]

    def count(_, node):
        taints = node.get("spec", {}).get("taints") or ()
        is_fenced = any(taint["key"] == "reactor/leaving" for taint in taints)
        (fenced.add if is_fenced else fenced.discard)(node["metadata"].get("name"))
        peak[0] = max(peak[0], len(fenced.intersection(nodes)))

    subscribers = world.lab.feed("Node").subscribers
    subscribers.append(count)
    world.cleanups.append(lambda: subscribers.remove(count))
    world.publish([manifests.node_event(node, "SpotInterrupted") for node in nodes] * 50)

    service = world.start()

    world.until(lambda: service.metric('reactor_reports_total{reason="TooManyNotices"}') >= 4)
    world.until(lambda: all(len(story.serving()) == 2 for story in stories), "every spare")
    world.expect_quiet(2)
    assert peak[0] == 3
    assert not any(story.had_gap for story in stories)
