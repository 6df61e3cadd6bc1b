"""TLS to the broker, and a Redis database that other Celery apps use too."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis as Client

from agentkit import ConfigurationError, Workers
from tests.support.servers import Redis, find_program, free_port, make_certificate, wait_until
from tests.worker.shop import shop


@pytest.fixture
def tls(tmp_path):
    if not (find_program("openssl") and find_program("redis-server")):
        pytest.skip("OpenSSL or Redis is not installed")
    return make_certificate(tmp_path, "ours")


def connect(url, retries=0):
    with Workers(url).app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=retries, interval_start=0)
        return connection.connected


def run_a_task(launch, database, url, monkeypatch):
    """Sent as a message that no sweep knows of, so only the broker can have carried it."""
    monkeypatch.setenv("AGENTKIT_BROKER_URL", url)
    [worker] = launch("shop")
    with Workers().app as app:
        app.send_task("agentkit.start", ("shop", {"amount": 7}), queue="agentkit.shop")
    return wait_until(shop(database).inbox), worker.log()


def test_a_worker_runs_a_task_over_tls(tls, launch, database, monkeypatch):
    with Redis("--requirepass", "hunter22", tls=tls) as server:
        url = server.url.replace("//", "//:hunter22@")
        [request], log = run_a_task(launch, database, url, monkeypatch)
    assert request.value["args"] == {"amount": 7}
    assert "hunter22" not in log


def test_a_worker_runs_a_task_through_sentinel_over_tls(tls, launch, database, monkeypatch):
    with Redis(tls=tls) as master:
        Path("sentinel.conf").write_text(f"sentinel monitor main 127.0.0.1 {master.port} 1\n")
        with Redis("sentinel.conf", "--sentinel", tls=tls) as sentinel:
            url = sentinel.url.replace("rediss:", "sentinel:") + "&master_name=main"
            [request], _ = run_a_task(launch, database, url, monkeypatch)
    assert request.value["args"] == {"amount": 7}


def test_redis_must_prove_who_it_is_unless_the_url_says_otherwise(tls, tmp_path):
    other, _ = make_certificate(tmp_path, "other")
    with Redis(tls=tls) as server:
        bare, misnamed = server.url.partition("?")[0], server.url.replace("127.0.0.1", "localhost")
        for url in (bare, f"{bare}?ssl_ca_certs={other}", misnamed):
            with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
                connect(url)
        assert connect(f"{server.url}&ssl_cert_reqs=CERT_REQUIRED&ssl_min_version=TLSv1.3")
        assert connect(f"{misnamed}&ssl_check_hostname=false")
        assert connect(f"{bare}?ssl_cert_reqs=none")
        assert connect(f"rediss://127.0.0.1:{free_port()}/0;{server.url}", retries=1)


def test_a_client_certificate_is_presented(tls):
    with_certificate = Redis(tls=tls)
    with_certificate.arguments += ["--tls-auth-clients", "yes"]
    with with_certificate as server:
        with pytest.raises(OperationalError):
            connect(server.url)
        assert connect(f"{server.url}&ssl_certfile={tls[0]}&ssl_keyfile={tls[1]}")


@pytest.mark.parametrize(
    ("template", "is_trusted"),
    [
        ("amqps://127.0.0.1:{port}?ssl_ca_certs={ca}", True),
        ("amqps://127.0.0.1:{port}", False),
        ("amqps://localhost:{port}?ssl_ca_certs={ca}", False),
        ("amqps://localhost:{port}?ssl_ca_certs={ca}&ssl_check_hostname=false", True),
        ("amqps://localhost:{port}?ssl_cert_reqs=none", True),
        ("amqps://localhost:{closed};amqps://127.0.0.1:{port}?ssl_ca_certs={ca}", True),
    ],
)
def test_amqp_is_spoken_only_to_a_server_that_proves_who_it_is(tls, template, is_trusted):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*tls)

    def first_words():
        with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as peer:
            return peer.recv(4)

    with ThreadPoolExecutor(1) as thread, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        heard = thread.submit(first_words)
        url = template.format(port=listener.getsockname()[1], closed=free_port(), ca=tls[0])
        with pytest.raises(OperationalError):
            connect(url, retries=url.count(";"))
        assert (heard.result() == b"AMQP") == is_trusted


@pytest.mark.parametrize(
    "url",
    [
        "rediss://:hunter22@127.0.0.1:1?ssl_cert_reqs=hunter22",
        "rediss://:hunter22@127.0.0.1:1?ssl_check_hostname=maybe",
        "rediss://:hunter22@127.0.0.1:1?ssl_ca_cert=typo",
        "amqps://127.0.0.1:1?ssl_password=hunter22",
        "redis://127.0.0.1:1;rediss://:hunter22@127.0.0.1:2",
    ],
)
def test_unclear_tls_settings_are_refused_and_not_shown(url):
    with pytest.raises(ConfigurationError, match="broker") as refused:
        Workers(url)
    assert "hunter22" not in str(refused.value)


def test_a_worker_delivers_our_messages_and_leaves_another_apps_alone(launch, database, redis):
    def hold_overdue(queue):
        """Leave a queue's message as a worker with kombu's own keys does."""
        message = json.loads(client.rpop(queue))
        tag = message["properties"]["delivery_tag"]
        client.hset("unacked", tag, json.dumps([message, "", queue]))
        client.zadd("unacked_index", {tag: 1})
        return tag.encode()

    with Client(port=redis.port, host="127.0.0.1") as client:
        with Celery(broker=redis.url, set_as_current=False) as other:
            other.send_task("mail.send", queue="mail", countdown=86400)
            for amount in (1, 2):
                other.send_task(
                    "agentkit.start", ("shop", {"amount": amount}), queue="agentkit.shop"
                )
        theirs = hold_overdue("mail")
        hold_overdue("agentkit.shop")
        launch("shop", sweep_seconds=600)
        wait_until(lambda: len(shop(database).inbox()) == 2)
        assert (client.hkeys("unacked"), client.llen("mail")) == ([theirs], 0)
