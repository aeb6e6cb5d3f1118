"""The Kafka source against a real broker, with each client."""

import sys
import threading
import time
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import groupby, product
from uuid import uuid4

import pytest
from confluent_kafka import Consumer
from kafka import KafkaConsumer, TopicPartition

from driftd.config.schema import Kafka
from driftd.config.units import Span
from driftd.errors import InputError
from driftd.sources.kafka.confluent import OPTIONS, fetcher_options
from driftd.sources.kafka.source import CONNECTING, KafkaSource
from tests.broker import PASSWORD, USER, Broker, free_port
from tests.broker.certificates import make_certificates
from tests.broker.topics import Topic
from tests.waiting import until

HOUR = 3_600_000
CLIENTS = "kafka-python", "confluent-kafka"


def source_with(client, address, name, start="earliest", bookmark=None, metadata=False, **settings):
    kafka = Kafka(bootstrap_servers=address, topics=name, client=client, **settings)
    return closing(KafkaSource(kafka, name, start, bookmark, metadata))


@pytest.fixture(params=CLIENTS)
def open_source(request):
    return partial(source_with, request.param)


def drain(source):
    """(partition, offset, value, timestamp) up to the end of the topic."""
    read = []

    def at_end():
        got = source.poll()
        read.extend(
            zip(got.partitions.tolist(), got.offsets.tolist(), got.values, got.timestamps.tolist(), strict=True)
        )
        progress = source.progress()
        return progress and all(position >= end for position, end in progress.values())

    until(at_end, pause=0)
    return read


def values(source):
    return [value for _, _, value, _ in drain(source)]


def problem(source):
    until(lambda: source.poll() and source.problem not in (None, CONNECTING), pause=0)
    return source.problem


@pytest.fixture(scope="module")
def hello(broker):
    topic = Topic(broker.address)
    topic.write([(b"hello",)])
    return topic


def test_every_codec_is_read_with_offsets_times_and_tombstones(open_source, broker):
    topic, codecs = Topic(broker.address), [None, "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        topic.write([(f"{codec}".encode() * 200, 0, 1000), (None, 0, 2000)], compression_type=codec)
    expected = [pair for codec in codecs for pair in [(f"{codec}".encode() * 200, 1000), (None, 2000)]]
    with open_source(broker.address, topic.name) as source:
        assert drain(source) == [(0, offset, *pair) for offset, pair in enumerate(expected)]


def test_transactions_aborted_are_skipped_markers_are_passed_and_open_ones_are_awaited(open_source, broker):
    topic = Topic(broker.address)
    with topic.producer(transactional_id=topic.name) as producer, open_source(broker.address, topic.name) as source:
        producer.init_transactions()
        for value, end in (b"kept", producer.commit_transaction), (b"aborted", producer.abort_transaction):
            producer.begin_transaction()
            for _ in range(100):
                topic.send(producer, value)
            producer.flush()
            end()
        assert values(source) == [b"kept"] * 100

        producer.begin_transaction()
        offset = topic.send(producer, b"open").get(30).offset

        def waits():
            assert not source.poll().values
            return source.progress() == {0: (offset, offset + 1)}

        until(waits)
        producer.commit_transaction()
        assert values(source) == [b"open"]


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "scram-sha-512", "PLAIN"])
def test_sasl_over_tls(open_source, broker, hello, mechanism):
    sasl = {"mechanism": mechanism, "username": USER, "password": PASSWORD}
    with open_source(
        broker.sasl_address, hello.name, sasl=sasl, tls={"ca_file": broker.certificates.certificate}
    ) as source:
        assert values(source) == [b"hello"]


def test_client_certificate(open_source, broker, hello):
    certificate, key, _ = broker.certificates
    tls = {"ca_file": certificate, "cert_file": certificate, "key_file": key}
    with open_source(broker.mtls_address, hello.name, tls=tls) as source:
        assert values(source) == [b"hello"]


def test_a_wrong_password_is_refused_and_not_shown(broker, hello, caplog):
    sasl = {"mechanism": "SCRAM-SHA-512", "username": USER, "password": "not-the-password"}
    tls = {"ca_file": broker.certificates.certificate}
    with source_with("kafka-python", broker.sasl_address, hello.name, sasl=sasl, tls=tls) as source:
        assert "credentials" in problem(source)
        assert "not-the-password" not in source.problem + caplog.text


def refusal(client, address, name, **settings):
    """kafka-python connects first with either client, so librdkafka has to be asked on its own."""
    if client == "kafka-python":
        with source_with(client, address, name, **settings) as source:
            return problem(source)
    errors, options = [], fetcher_options(Kafka(bootstrap_servers=address, topics=name, **settings))
    with closing(Consumer(OPTIONS | options | {"error_cb": errors.append})) as consumer:
        return until(lambda: consumer.poll(0.05) or errors)[0].str()


@pytest.mark.parametrize("client", CLIENTS)
def test_the_brokers_certificate_and_name_are_verified(client, broker, hello, tmp_path):
    tls = {"cert_file": broker.certificates.key_and_certificate, "ca_file": broker.certificates.certificate}
    stranger = tls | {"ca_file": make_certificates(tmp_path).certificate}
    assert "certificate verify failed" in refusal(client, broker.mtls_address, hello.name, tls=stranger)
    other_name = broker.mtls_address.replace("127.0.0.1", "localhost")
    cause = "Hostname mismatch" if client == "kafka-python" else "certificate verify failed"
    assert cause in refusal(client, other_name, hello.name, tls=tls)
    with source_with(client, other_name, hello.name, tls=tls | {"check_hostname": False}) as source:
        assert values(source) == [b"hello"]


def test_a_file_that_is_no_certificate_is_an_error_at_once(open_source):
    with pytest.raises(InputError, match=r"tls\.ca_file: cannot load"):
        open_source(f"127.0.0.1:{free_port()}", "t", tls={"ca_file": __file__})


def test_a_missing_topic_is_awaited_and_never_created(open_source, broker):
    name = f"not-yet-{uuid4()}"
    with open_source(broker.address, name) as source:
        assert "does not exist" in problem(source)
        Topic(broker.address, name=name).write([(b"first",)])  # would fail if the topic existed
        assert values(source) == [b"first"]


def test_a_misspelt_topic_gets_a_suggestion_and_a_closed_port_plain_words(broker):
    name = Topic(broker.address, name=f"payments-{uuid4()}").name
    with source_with("kafka-python", broker.address, name.replace("payments", "paymnets")) as source:
        assert problem(source).endswith(f"did you mean {name}?")
    with source_with("kafka-python", f"127.0.0.1:{free_port()}", name) as source:
        assert "the connection was refused" in problem(source)


def test_a_deleted_topic_is_not_created_again_and_its_successor_is_reported(open_source, broker):
    topic = Topic(broker.address, 2)
    topic.write([(b"old", 0), (b"old", 0), (b"old", 1)])
    with open_source(broker.address, topic.name) as source:
        drain(source)
        with topic.admin() as admin:
            admin.delete_topics([topic.name])
        until(lambda: source.poll() and not source.progress() and "does not exist" in str(source.problem), pause=0)
        Topic(broker.address, name=topic.name).write([(b"new",)])  # would fail if the topic existed
        assert values(source) == [b"new"]
        assert source.partitions == [0]
        assert source.gaps == [(f"{topic.name} was deleted and created again, and is read from its beginning", (0, 1))]


@pytest.mark.parametrize("running", [True, False])
def test_a_recreated_topic_that_is_already_longer_is_read_from_its_beginning(open_source, broker, running):
    topic = Topic(broker.address)
    topic.write([(b"old",)] * 2)
    with open_source(broker.address, topic.name) as source:
        drain(source)
        with topic.admin() as admin:
            admin.delete_topics([topic.name])
            until(lambda: topic.name not in admin.list_topics())
        Topic(broker.address, name=topic.name).write([(b"%d" % number,) for number in range(5)])
        with open_source(broker.address, topic.name, "latest", source.bookmark) as restarted:
            reader, read = source if running else restarted, []
            until(lambda: read.extend(values(reader)) or reader.gaps)
            assert read == [b"0", b"1", b"2", b"3", b"4"]


def test_a_new_partition_is_read_from_its_beginning(open_source, broker):
    topic = Topic(broker.address)
    topic.write([(b"old",)])
    with open_source(broker.address, topic.name, "latest") as source:
        assert values(source) == []
        with topic.admin() as admin:
            admin.create_partitions({topic.name: 2})
        topic.await_leaders(2)
        topic.write([(b"a", 0), (b"b", 1)])
        read = []
        until(lambda: read.extend(values(source)) or source.partitions == [0, 1])
        assert sorted(read) == [b"a", b"b"]
        assert source.gaps == []


def test_polls_that_never_wait_still_read(open_source, broker, hello):
    with open_source(broker.address, hello.name) as source:
        assert until(lambda: source.poll(0).values) == [b"hello"]


def test_only_the_named_partitions_are_paused(open_source, broker):
    topic = Topic(broker.address, 2)
    with open_source(broker.address, topic.name) as source:
        drain(source)
        source.pause({0})
        topic.write([(b"held", 0), (b"free", 1)])
        assert until(lambda: source.poll().values) == [b"free"]
        assert source.progress() == {0: (0, 1), 1: (1, 1)}
        source.pause(set())
        assert values(source) == [b"held"]


def test_pausing_amid_a_backlog_loses_and_repeats_nothing(open_source, broker):
    topic, read = Topic(broker.address, 2), []
    topic.write([(b"x" * 4000, number % 2) for number in range(2000)])
    with open_source(broker.address, topic.name) as source:
        until(lambda: source.poll() and source.partitions)
        for turn in range(12):
            source.pause({turn % 3} - {2})
            got = source.poll(0.02)
            assert turn % 3 not in got.partitions
            assert len(list(groupby(got.partitions))) == len(set(got.partitions))
            read += zip(got.partitions.tolist(), got.offsets.tolist(), strict=True)
        source.pause(set())
        read += [each[:2] for each in drain(source)]
    assert sorted(read, key=lambda each: each[0]) == list(product(range(2), range(1000)))


def test_keys_and_headers_come_if_asked_for(open_source, broker):
    topic = Topic(broker.address)
    with topic.producer() as producer:
        producer.send(topic.name, b"value", b"key", [("name", b"header")]).get(30)
    with open_source(broker.address, topic.name, metadata=True) as source:
        got = until(lambda: (polled := source.poll()).values and polled)
    assert (got.keys, got.headers) == ([b"key"], [[("name", b"header")]])


@pytest.mark.parametrize("clients", [CLIENTS, CLIENTS[::-1]])
def test_one_client_resumes_where_the_other_stopped(broker, clients):
    topic, bookmark = Topic(broker.address), None
    for client in clients:
        topic.write([(client.encode(),)])
        with source_with(client, broker.address, topic.name, bookmark=bookmark) as source:
            assert (values(source), source.gaps) == ([client.encode()], [])
            bookmark = source.bookmark


def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.delitem(sys.modules, "driftd.sources.kafka.confluent", raising=False)
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(InputError, match=r"pip install 'driftd\[fast\]'"):
        source_with("confluent-kafka", f"127.0.0.1:{free_port()}", "t")


def test_offsets_lost_to_retention_are_reported(open_source, broker):
    topic = Topic(broker.address)
    with open_source(broker.address, topic.name) as source:
        until(lambda: source.poll() and source.partitions)
        source.pause({0})  # librdkafka fetches ahead, polled or not
        topic.write([(b"%d" % number,) for number in range(10)])
        with topic.admin() as admin:
            admin.delete_records({TopicPartition(topic.name, 0): 7})
        source.pause(set())
        assert values(source) == [b"7", b"8", b"9"]
        assert source.gaps == [(f"offsets 0 to 6 of {topic.name}[0] were deleted before they were read", ())]


def test_positions_are_committed_to_the_group_but_never_taken_from_it(open_source, broker, hello):
    for _ in range(2):
        with open_source(broker.address, hello.name, group_id="dashboards") as source:
            assert values(source) == [b"hello"]
            source.commit(source.bookmark.positions)
    with KafkaConsumer(bootstrap_servers=broker.address, group_id="dashboards") as consumer:
        assert consumer.committed(TopicPartition(hello.name, 0)) == 1


class TestGoingBack:
    """A hundred hours that ended long ago: ten messages an hour in one partition, one in another, none in a third."""

    START = 1_600_000_000_000

    def history(self):
        return [(b"", int(slot == 10), self.START + hour * HOUR) for hour in range(100) for slot in range(11)]

    @pytest.mark.parametrize(
        ("start", "hours"),
        [
            ([Span(55)], 5),
            ([Span(9 * HOUR, timed=True)], 10),
            ([Span(22), Span(3 * HOUR, timed=True)], 5),
            ([Span(10**6)], 100),
        ],
    )
    def test_every_partition_starts_at_the_same_moment(self, open_source, broker, start, hours):
        topic = Topic(broker.address, 3)
        topic.write(self.history())
        with open_source(broker.address, topic.name, start) as source:
            assert Counter(partition for partition, *_ in drain(source)) == {0: 10 * hours, 1: hours}

    def test_an_old_message_stamped_in_the_future_takes_no_partition_further_back(self, open_source, broker):
        topic, now = Topic(broker.address, 2), int(time.time() * 1000)
        history = [(b"%d" % age, partition, now - age * HOUR) for age in range(20, 0, -1) for partition in (0, 1)]
        topic.write([(b"future", 0, now + 1000 * HOUR), *history])
        with open_source(broker.address, topic.name, [Span(5 * HOUR // 2, timed=True)]) as source:
            assert sorted(values(source)) == [b"1", b"1", b"2", b"2", b"future"]


@pytest.mark.usefixtures("broker")  # for its check that a broker can run
def test_a_broker_that_is_down_at_the_start_or_restarts_loses_and_repeats_nothing(open_source):
    port, threads = free_port(), threading.active_count()
    with open_source(f"127.0.0.1:{port}", "outage") as source:
        assert "refused" in problem(source).lower()
        assert threading.active_count() <= threads + 1  # a failed attempt leaves no client behind
        with Broker(port) as own:
            topic = Topic(own.address, name="outage")
            topic.write([(b"before",)])
            assert values(source) == [b"before"]
            own.stop()
            until(lambda: source.poll() and not source.progress())
            assert source.problem
            own.start()
            topic.write([(b"after",)])
            assert values(source) == [b"after"]
            assert source.gaps == []
