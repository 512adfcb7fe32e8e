"""No client, file or model exhausts the server or the trainer. With `pytest -s`, the waits and peaks are printed."""

import contextlib
import http.client
import json
import os
import random
import resource
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import (
    BINARY,
    PATIENT,
    PREDICT,
    ROOT,
    assert_all_logged,
    call,
    free_port,
    run,
    train,
    wait_ready,
    wait_until,
)

# The bound of docs/operating.md.
MAX_MEGABYTES = 1536
BATCH = PREDICT + "-batch"
CHART = json.loads((ROOT / "examples/pbc/predict-request.json").read_text())
HOOK = json.loads((ROOT / "examples/pbc/hook-request.json").read_text())
QUIET_CALLS = [
    (PREDICT, PATIENT),
    ("/fhir/RiskAssessment/$predict", CHART),
    ("/cds-services/pbc-routine", HOOK),
    ("/healthz", None),
    ("/readyz", None),
]


def megabytes(process, measure):
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{measure}:")[1].split()[0]) / 1024


@pytest.fixture
def running(start, model, tmp_path):
    port, log = free_port(), (tmp_path / "log").open("w")
    flags = f"--listen 127.0.0.1:{port} --audit sqlite://{tmp_path}/audit.db"
    server = start(BINARY, "serve", model, *flags.split(), stderr=log)
    wait_ready(port)
    yield server, port
    log.close()


def assert_others_are_answered(name, port, goes_on):
    """The quiet client has the hog's own address, and is told from it by its connections alone."""
    waits = []
    while goes_on():
        for path, body in QUIET_CALLS:
            began = time.monotonic()
            assert call(port, path, body)[0] == 200, path
            waits.append(time.monotonic() - began)
        time.sleep(0.01)
    waits.sort()
    print(f"\n{name}: p99 {1000 * waits[len(waits) * 99 // 100]:.0f} ms, most {1000 * waits[-1]:.0f} ms")
    assert len(waits) >= 50 and waits[-1] < 2


def for_seconds(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def posting_script(folder, body):
    script = folder / "post.lua"
    script.write_text(
        f"wrk.method = 'POST'; wrk.headers['Content-Type'] = 'application/json'; wrk.body = '{json.dumps(body)}'"
    )
    return script


def request(path, body):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


@pytest.mark.parametrize(("route", "connections"), [("predict", 500), ("explain", 100)])
def test_busy_connections_do_not_starve_a_quiet_client(route, connections, running, start, tmp_path):
    (_, port), script = running, posting_script(tmp_path, {"patient": PATIENT["patient"]})
    url = f"http://127.0.0.1:{port}/v1/models/pbc-routine/{route}"
    hog = start("wrk", "-t1", f"-c{connections}", "-d6", "-s", script, url, stdout=subprocess.PIPE, text=True)
    assert_others_are_answered(f"{connections} busy with {route}", port, lambda: hog.poll() is None)
    assert "Non-2xx" not in hog.communicate()[0]


def test_slow_readers_keep_no_batch_waiting(running):
    (server, port), batch = running, json.dumps({"patients": [PATIENT["patient"]] * 9000})
    with contextlib.ExitStack() as readers:
        for _ in range(8):
            readers.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(request(BATCH, batch))
        assert_others_are_answered("8 slow readers", port, for_seconds(5))
        assert [call(port, BATCH, batch)[0] for _ in range(3)] == [200] * 3
    assert megabytes(server, "VmHWM") < MAX_MEGABYTES


def test_idle_connections_give_way_and_that_is_logged(running, tmp_path):
    _, port = running
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as idle:
        for _ in range(10_050):
            idle.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert_others_are_answered("10,050 idle", port, for_seconds(2))
    assert "too many connections" in (tmp_path / "log").read_text()


def test_a_server_that_is_short_of_files_answers_and_stops(start, model):
    port = free_port()
    server = start(
        "prlimit", "--nofile=64:64", BINARY, "serve", model, "--listen", f"127.0.0.1:{port}", "--audit", "off"
    )
    wait_ready(port)
    with contextlib.ExitStack() as idle:
        for _ in range(200):
            idle.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert call(port, PREDICT, PATIENT)[0] == 200
        server.terminate()
        assert server.wait(15) == 0


def test_memory_stays_in_its_bound_under_a_mix_and_is_given_back(running):
    (server, port), chart = running, json.loads(json.dumps(CHART))
    entries = next(own for own in chart["parameter"] if own["name"] == "data")["resource"]["entry"]
    hollow = json.dumps(chart).replace('"entry": [', '"entry": [' + "{}," * 20_000_000)
    entries += [entries[-1]] * (60_000_000 // len(json.dumps(entries[-1])))
    times = list(range(1, 1001))
    mix = [
        (BATCH, json.dumps({"patients": [PATIENT["patient"]] * 10_000, "interval": True, "times": times[:100]})),
        (BATCH, json.dumps({"patients": [PATIENT["patient"]] * 1000, "interval": True, "times": times})),
        ("/fhir/RiskAssessment/$predict", json.dumps(chart)),
        ("/fhir/RiskAssessment/$predict", hollow),
    ]
    before = megabytes(server, "VmRSS")
    with ThreadPoolExecutor(24) as pool:
        calls = [pool.submit(lambda own: call(port, *own)[0], own) for own in mix * 8]
        assert_others_are_answered("a heavy mix", port, lambda: not all(own.done() for own in calls))
    # A request that is refused while it is still being sent gets its answer too.
    assert {200, 503} <= {own.result() for own in calls} <= {200, 400, 503}
    assert [call(port, *own)[0] for own in mix] == [200, 200, 200, 400]
    wait_until(lambda: megabytes(server, "VmRSS") < before + 100)
    print(f"peak {megabytes(server, 'VmHWM'):.0f} MB, then {megabytes(server, 'VmRSS'):.0f} MB")
    assert megabytes(server, "VmHWM") < MAX_MEGABYTES


def test_a_body_over_the_limit_gets_its_answer_while_it_is_still_being_sent(running):
    connection = http.client.HTTPConnection("127.0.0.1", running[1], timeout=20)
    assert call(running[1], PREDICT, " " * 30_000_000, connection)[0] == 413
    connection.close()


def test_refusing_a_batch_takes_less_room_than_answering_it(running):
    _, port = running
    unknown = {f"name{at}": 1 for at in range(100)}
    status, refused = call(port, BATCH, {"patients": [unknown] * 10_000, "times": [365]})
    results = json.loads(refused)["results"]
    assert status == 200 and [len(results[at]["error"]["errors"]) for at in (0, -1)] == [100, 1]
    assert len(refused) < len(call(port, BATCH, {"patients": [PATIENT["patient"]] * 10_000, "times": [365]})[1])


def test_a_large_model_is_reloaded_and_archived_while_others_are_answered(start, model, tmp_path):
    port, url, large, other = free_port(), f"sqlite://{tmp_path}/audit.db", tmp_path / "large.rf", tmp_path / "other.rf"
    train(large, "--trees", "90000", "--no-calibration")
    train(other)
    start(BINARY, "serve", model, other, "--listen", f"127.0.0.1:{port}", "--audit", url)
    wait_ready(port)
    large.rename(other)
    in_time = for_seconds(60)
    assert_others_are_answered(
        "a reload", port, lambda: in_time() and b'"trees":90000' not in call(port, "/v1/models/other")[1]
    )
    assert in_time()
    assert_all_logged(url, [json.loads(call(port, "/v1/models/other/predict", PATIENT)[1])])


def cohort(path, rows, fields, cell=lambda chance: f"{chance.random():.3f}", censored=0.0):
    """The hazard rises with the first field, which is a number."""
    chance = random.Random(rows)
    with path.open("w") as out:
        out.write(",".join(["time", "status", *(f"x{at}" for at in range(fields))]) + "\n")
        for _ in range(rows):
            first = chance.random()
            outcome = [f"{chance.expovariate(7**first):.9f}", str(int(chance.random() >= censored)), f"{first:.4f}"]
            out.write(",".join(outcome + [cell(chance) for _ in range(fields - 1)]) + "\n")


def capped(folder, line, megabytes=1000, seconds=100):
    words = ["prlimit", f"--data={megabytes << 20}", BINARY, *line.split(), "--threads", "2"]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=seconds, check=False)


TRAIN = "train c.csv --time time --event status --out m.rf"


def test_200000_events_give_a_small_model_and_a_threshold_and_too_many_trees_are_refused_early(tmp_path):
    cohort(tmp_path / "c.csv", 200_000, 3)
    assert capped(tmp_path, TRAIN, 1500).returncode == 0 and (tmp_path / "m.rf").stat().st_size < 100e6
    assert capped(tmp_path, "threshold m.rf c.csv --field x0 --bootstrap 20", 1500).returncode == 0
    for trees, cause in [(100_000, "4 GiB"), (3000, "of memory")]:
        refused = capped(tmp_path, f"{TRAIN} --trees {trees}", seconds=20)
        assert refused.returncode == 1 and cause in refused.stderr


def test_15000_fields_have_a_threshold_and_an_equation(tmp_path):
    cohort(tmp_path / "c.csv", 200, 15_000, censored=0.3)
    for line in [TRAIN, "threshold m.rf c.csv --field x0", "distill m.rf c.csv"]:
        done = capped(tmp_path, line)
        assert done.returncode == 0, done.stderr
    assert "--ignore" in capped(tmp_path, "cox c.csv --time time --event status").stderr


def test_a_level_without_events_stops_cox_at_once_and_does_not_stop_threshold(tmp_path):
    cohort(tmp_path / "c.csv", 8000, 6, lambda chance: f"site{chance.randrange(900)}", censored=0.7)
    refused = capped(tmp_path, "cox c.csv --time time --event status", seconds=10)
    assert refused.returncode == 1 and "no patient has the event where x1=site" in refused.stderr
    assert capped(tmp_path, f"{TRAIN} --trees 40").returncode == 0
    assert capped(tmp_path, "threshold m.rf c.csv --field x0 --screen").returncode == 0


def test_ctrl_c_leaves_no_file_and_nobody_else_could_read_it_before(model, start, tmp_path):
    (out := tmp_path / "out").mkdir()
    header, *rows = (ROOT / "examples/pbc/pbc.csv").read_text().splitlines(keepends=True)
    predict = start(BINARY, "predict", model, "-", "--out", out / "risks.csv", stdin=subprocess.PIPE, text=True)
    predict.stdin.write(header + "".join(rows) * 100)
    wait_until(lambda: any(file.stat().st_size for file in out.iterdir()))
    assert [file.stat().st_mode & 0o777 for file in out.iterdir()] == [0o600]
    predict.send_signal(signal.SIGINT)
    assert predict.wait(10) == 130 and not list(out.iterdir())


def test_a_closed_terminal_leaves_no_file(model, start, tmp_path):
    (out := tmp_path / "out").mkdir()
    header, *rows = (ROOT / "examples/pbc/pbc.csv").read_text().splitlines(keepends=True)
    words = (BINARY, "predict", model, "-", "--out", out / "risks.csv")
    predict = start(*words, stdin=subprocess.PIPE, stderr=os.openpty()[1], text=True)
    predict.stdin.write(header + "".join(rows) * 100)
    wait_until(lambda: any(out.iterdir()))
    predict.send_signal(signal.SIGHUP)
    assert predict.wait(10) == 130 and not list(out.iterdir())


def test_work_shows_progress_on_a_terminal(model, tmp_path):
    line = f"(cat {ROOT}/examples/pbc/pbc.csv; sleep 1) | {BINARY} evaluate {model} -"
    shown = run("script", "-qec", line, "/dev/null", env={"TERM": "xterm", "PATH": "/usr/bin:/bin"})
    assert "working, " in shown and "Concordance" in shown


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
    assert megabytes(server, "VmHWM") < 150


def test_overload_is_refused_quickly_in_bounded_memory(serve, tmp_path):
    port = free_port()
    server = serve(port, f"sqlite://{tmp_path}/audit.db", "--max-in-flight", "64")
    wait_ready(port)
    script = posting_script(tmp_path, PATIENT)
    batch = json.dumps({"patients": [PATIENT["patient"]] * 3000})
    with ThreadPoolExecutor(41) as pool:
        # Ten times as many clients as there are places.
        singles = pool.submit(run, "wrk", "-t1", "-c640", "-d4", "-s", script, f"http://127.0.0.1:{port}{PREDICT}")
        batches = [pool.submit(call, port, PREDICT + "-batch", batch) for _ in range(40)]
        while not singles.done():
            assert call(port, "/healthz")[0] == 200
            time.sleep(0.1)
    statuses = {batch.result()[0] for batch in batches}
    assert "Non-2xx" in singles.result() and statuses == {200}
    assert call(port, PREDICT, PATIENT)[0] == 200 and megabytes(server, "VmHWM") < 1000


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
