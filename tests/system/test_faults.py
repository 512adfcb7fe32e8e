"""The audit log and the server under faults and overload."""

import json
import random
import socket
import subprocess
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


def test_two_replicas_behind_nginx_fail_no_request(postgres, serve, start, model, tmp_path):
    front, ports = free_port(), [free_port(), free_port()]
    # Both migrate the empty database at once.
    replicas = [serve(port, postgres.url, "--trust-gateway") for port in ports]
    site = (ROOT / "deploy/compose/nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{front}")
    for number, port in enumerate(ports, 1):
        site = site.replace(f"replica-{number}:8080", f"127.0.0.1:{port}")
        wait_ready(port)
    config = f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {site} }}"
    (tmp_path / "nginx.conf").write_text(config)
    start("nginx", "-e", tmp_path / "nginx.log", "-c", tmp_path / "nginx.conf")
    wait_ready(front)
    with Load(front) as load:
        for at, port in enumerate(ports * 2):
            load.wait_for_answers()
            replicas[at % 2].terminate()
            assert replicas[at % 2].wait() == 0
            replicas[at % 2] = serve(port, postgres.url, "--trust-gateway")
            wait_ready(port)
        first = load.answers[0]["model"]["digest"]
        train(model, "--seed", "2")
        wait_until(lambda: all(first.encode() not in call(port, "/v1/models")[1] for port in ports))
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


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def test_slow_and_idle_clients_are_dropped_and_starve_nobody(serve):
    port = free_port()
    server = serve(port, "off", "--header-timeout", "3", "--body-timeout", "3")
    wait_ready(port)
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9999\r\n\r\n{{"
    clients = [socket.create_connection(("127.0.0.1", port), timeout=20) for _ in range(900)]
    for at, client in enumerate(clients):
        client.sendall([b"", head[:30].encode(), head.encode()][at % 3])
    assert call(port, "/healthz")[0] == 200 and call(port, PREDICT, PATIENT)[0] == 200
    for client in clients:
        with client, client.makefile("rb") as reply:
            assert reply.read()[:12] in (b"", b"HTTP/1.1 408")
    assert peak_megabytes(server) < 150


def test_overload_is_refused_quickly_in_bounded_memory(serve, tmp_path):
    port = free_port()
    server = serve(port, f"sqlite://{tmp_path}/audit.db", "--max-in-flight", "64")
    wait_ready(port)
    (tmp_path / "post.lua").write_text(
        f"wrk.method = 'POST'; wrk.headers['Content-Type'] = 'application/json'; wrk.body = '{json.dumps(PATIENT)}'"
    )
    batch = json.dumps({"patients": [PATIENT["patient"]] * 3000})
    with ThreadPoolExecutor(41) as pool:
        # Ten times as many clients as there are places.
        singles = pool.submit(
            run, "wrk", "-t1", "-c640", "-d4", "-s", tmp_path / "post.lua", f"http://127.0.0.1:{port}{PREDICT}"
        )
        batches = [pool.submit(call, port, PREDICT + "-batch", batch) for _ in range(40)]
        while not singles.done():
            assert call(port, "/healthz")[0] == 200
            time.sleep(0.1)
    statuses = {batch.result()[0] for batch in batches}
    assert "Non-2xx" in singles.result() and 503 in statuses and statuses <= {200, 503}
    assert call(port, PREDICT, PATIENT)[0] == 200 and peak_megabytes(server) < 1000


def test_a_big_batch_does_not_stall_single_requests(serve, tmp_path):
    port = free_port()
    serve(port, f"sqlite://{tmp_path}/audit.db")
    wait_ready(port)
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(call, port, PREDICT + "-batch", json.dumps({"patients": [PATIENT["patient"]] * 10_000}))
        singles = []
        while not batch.done():
            singles.append(json.loads(call(port, PREDICT, PATIENT)[1])["id"])
    ids = sorted(answer["id"] for answer in json.loads(batch.result()[1])["results"])
    # Ids are in order of time, so these were answered while the batch was being scored.
    assert sum(ids[0] < single < ids[-1] for single in singles) >= 2


@pytest.mark.parametrize(
    ("producer", "limit"),
    [
        ("echo time,status,x; yes 1,1,1 | head -n 10000001", "10000000 rows"),
        ("echo time,status,x; head -c 1G /dev/zero | tr '\\0' x", "16 MiB"),
        ("echo time,status,x; head -c 1G /dev/zero | tr '\\0' ,", "16 MiB"),
        ("(echo time,status,x; yes '    ' | head -c 1G) | gzip", "200 times"),
        ("head -c 1G /dev/zero | tr '\\0' '{'", "16 MiB"),
    ],
)
def test_endless_input_is_refused_under_a_cap_on_memory_and_time(producer, limit, tmp_path):
    command = f"({producer}) | (ulimit -d 1500000; timeout 30 {BINARY} train - --time time --event status --threads 2 --out m.rf)"
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and limit in done.stderr, done.stderr


def sql(url, statement):
    return run("psql", "-qAt", "-v", "ON_ERROR_STOP=1", url, "-c", statement).strip()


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
