"""The audit log and the server under faults."""

import http.client
import json
import random
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from conftest import (
    BINARY,
    PATIENT,
    PREDICT,
    ROOT,
    TOOLS,
    Load,
    assert_all_logged,
    call,
    free_port,
    run,
    train,
    wait_ready,
    wait_until,
)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_no_answered_prediction_is_lost_to_sigkill(database, request, serve, tmp_path):
    url = f"sqlite://{tmp_path}/audit.db" if database == "sqlite" else request.getfixturevalue("postgres").url
    port, chance = free_port(), random.Random(1)
    with Load(port) as load:
        for _ in range(20):
            server = serve(port, url)
            load.wait_for_answers()
            time.sleep(chance.random() / 20)
            server.kill()
            server.wait()
    assert_all_logged(url, load.answers)


class NameServer:
    """Stands in for Docker's: it answers each question with the address that the name has at that moment."""

    def __init__(self):
        self.addresses, self.socket = {}, socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.port, self.answered = self.socket.getsockname()[1], 0
        threading.Thread(target=self.answer, daemon=True).start()

    def answer(self):
        while True:
            query, sender = self.socket.recvfrom(512)
            address = socket.inet_aton(self.addresses[query[13 : 13 + query[12]].decode()])
            # RFC 1035: the header of one question and one answer, the question, and an A record that points at its name.
            header, record = bytes.fromhex("8180 0001 0001 0000 0000"), bytes.fromhex("c00c 0001 0001 00000001 0004")
            self.socket.sendto(query[:2] + header + query[12:] + record + address, sender)
            self.answered += 1


def start_gateway(start, folder, front, replica_port, names):
    site = (ROOT / "deploy/compose/nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{front}")
    site = site.replace(":8080", f":{replica_port}").replace("127.0.0.11:53", f"127.0.0.1:{names.port}")
    config = f"daemon off; user root; pid {folder}/pid; events {{}} http {{ access_log off; {site} }}"
    (folder / "nginx.conf").write_text(config)
    start(TOOLS / "conda/bin/nginx", "-e", folder / "nginx.log", "-c", folder / "nginx.conf")


def test_nginx_answers_a_request_whose_replica_fails_just_as_an_address_changes(start, model, tmp_path):
    front, port, names = free_port(), free_port(), NameServer()
    names.addresses = {"replica-1": "127.0.0.2", "replica-2": "127.0.0.2"}
    start(BINARY, "serve", model, "--listen", f"127.0.0.3:{port}", "--audit", "off", "--trust-gateway")
    with socket.create_server(("127.0.0.2", port)) as failing, ThreadPoolExecutor() as pool:
        failing.settimeout(20)
        start_gateway(start, tmp_path, front, port, names)
        wait_until(lambda: names.answered >= 2)
        time.sleep(0.5)
        answer = pool.submit(call, front, PREDICT, PATIENT)
        with failing.accept()[0]:
            failing.close()
            names.addresses = dict.fromkeys(names.addresses, "127.0.0.3")
            wait_ready(front)
        assert answer.result()[0] == 200


def test_two_replicas_behind_nginx_fail_no_request_though_their_addresses_change(postgres, start, model, tmp_path):
    front, port, names = free_port(), free_port(), NameServer()

    def start_replica(number, host):
        names.addresses[f"replica-{number}"] = host
        return start(BINARY, "serve", model, "--listen", f"{host}:{port}", "--audit", postgres.url, "--trust-gateway")

    def ask(host, path):
        return call(port, path, connection=http.client.HTTPConnection(host, port, timeout=20))

    # Both migrate the empty database at once.
    replicas = {number: start_replica(number, f"127.0.0.{number + 1}") for number in (1, 2)}
    wait_until(lambda: all(ask(host, "/readyz")[0] == 200 for host in names.addresses.values()))
    start_gateway(start, tmp_path, front, port, names)
    wait_ready(front)
    with Load(front) as load:
        for number, host in [(1, "127.0.0.4"), (2, "127.0.0.5"), (1, "127.0.0.4"), (2, "127.0.0.5")]:
            load.wait_for_answers()
            replicas[number].terminate()
            assert replicas[number].wait() == 0
            replicas[number] = start_replica(number, host)
            wait_until(lambda host=host: b"riskforest_patients_total{" in ask(host, "/metrics")[1])
        first = load.answers[0]["model"]["digest"]
        train(model, "--seed", "2")
        wait_until(lambda: all(first.encode() not in ask(host, "/v1/models")[1] for host in names.addresses.values()))
        load.wait_for_answers()
    assert not load.failures
    assert len({(answer["model"]["digest"], json.dumps(answer["curve"])) for answer in load.answers}) == 2
    assert_all_logged(postgres.url, load.answers)


def assert_refuses_and_recovers(port, url, spoil, mend):
    with Load(port) as load:
        load.wait_for_answers()
        spoil()
        wait_until(lambda: load.failures and call(port, "/readyz")[0] == 503)
        assert call(port, "/healthz")[0] == 200
        mend()
        wait_ready(port)
        load.wait_for_answers()
    assert set(load.failures) == {503}
    assert_all_logged(url, load.answers)


def test_postgres_stopped_and_started_again(postgres, serve):
    port = free_port()
    serve(port, postgres.url)
    wait_ready(port)
    assert_refuses_and_recovers(port, postgres.url, postgres.stop, postgres.start)


def test_a_full_disk_under_sqlite(serve, tmp_path):
    disk, port = tmp_path / "disk", free_port()
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk)
    try:
        url, filler = f"sqlite://{disk}/audit.db", disk / "filler"
        serve(port, url)
        wait_ready(port)
        fill = ["dd", "if=/dev/zero", f"of={filler}", "bs=64k", "count=4000"]
        assert_refuses_and_recovers(
            port, url, lambda: subprocess.run(fill, capture_output=True, check=False), filler.unlink
        )
    finally:
        run("umount", "--lazy", disk)


def sql(url, statement):
    return run("psql", "-qAt", "-v", "ON_ERROR_STOP=1", url, "-c", statement).strip()


def test_a_large_model_is_archived_in_parts_and_comes_back_whole(postgres, serve, model, tmp_path):
    train(model, "--trees", "9000")
    port = free_port()
    serve(port, postgres.url)
    wait_ready(port)
    run(BINARY, "audit", "model", "pbc-routine", "--out", tmp_path / "back.rf", "--audit", postgres.url)
    assert int(sql(postgres.url, "SELECT COUNT(*) FROM model_parts")) > 1
    assert (tmp_path / "back.rf").read_bytes() == model.read_bytes()


def test_prune_keeps_newer_records_under_a_danish_collation(postgres, serve):
    sql(postgres.url, "CREATE DATABASE danish TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'da'")
    url, port = postgres.url.removesuffix("postgres") + "danish", free_port()
    serve(port, url)
    wait_ready(port)
    assert call(port, PREDICT, PATIENT)[0] == 200
    # This id is later than the day below, whose ids start with 01aa. Danish puts "aa" after every other letter.
    sql(url, "UPDATE predictions SET id = '01ab0000-0000-7000-8000-000000000000'")
    before = datetime.fromtimestamp(0x01AA80000000 / 1000, UTC).date().isoformat()
    assert run(BINARY, "audit", "prune", "--before", before, "--audit", url).startswith("0 ")


def test_a_role_that_cannot_create_tables_serves_through_pgbouncer(postgres, serve, start):
    run(BINARY, "audit", "migrate", "--audit", postgres.url)
    sql(postgres.url, "CREATE ROLE server LOGIN; GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA public TO server")
    sql(postgres.url, "GRANT UPDATE ON heartbeat TO server")
    pooled, port, folder = free_port(), free_port(), Path(postgres.folder)
    (folder / "users").write_text('"server" ""\n')
    (folder / "pool.ini").write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {pooled}\nunix_socket_dir =\nauth_type = trust\nauth_file = {folder}/users\n"
        "pool_mode = transaction\nignore_startup_parameters = extra_float_digits\n"
    )
    start("/usr/sbin/pgbouncer", folder / "pool.ini", user="postgres")
    url = f"postgres://server@127.0.0.1:{pooled}/postgres"
    wait_until(lambda: subprocess.run(["pg_isready", "-q", "-d", url], check=False).returncode == 0)
    ports = [port, free_port()]
    for own in ports:
        serve(own, url)
        wait_ready(own)
    with Load(ports[0]) as first, Load(ports[1]) as second:
        first.wait_for_answers(200)
        second.wait_for_answers(200)
    assert not first.failures + second.failures
    assert_all_logged(postgres.url, first.answers + second.answers)
