"""Real servers on loopback, and bounded load to put on them. These tests run as root."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("RISKFOREST", str(ROOT / "target/release/riskforest"))
TOOLS = Path(os.environ.get("RISKFOREST_CI_TOOLS", "/var/tmp/riskforest-ci"))
PATIENT = {"patient": {"age": 58, "sex": "f", "bili": 3.2, "albumin": 3.1}, "times": [365, 1826]}
PREDICT = "/v1/models/pbc-routine/predict"


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def call(port, path, body=None, connection=None):
    """The status and body of one request; status 0 if there was no answer."""
    own = connection or http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        own.request("GET" if body is None else "POST", path, text, {"Content-Type": "application/json"})
        reply = own.getresponse()
        return reply.status, reply.read()
    except (OSError, http.client.HTTPException):
        own.close()
        return 0, b""
    finally:
        if not connection:
            own.close()


def wait_until(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def wait_ready(port):
    wait_until(lambda: call(port, "/readyz")[0] == 200)


def train(path, *flags):
    examples = ROOT / "examples/pbc"
    run(BINARY, "train", examples / "pbc.csv", "--config", examples / "pbc-routine.toml", "--out", path, *flags)


def assert_all_logged(url, answers):
    logged = {json.loads(line)["id"] for line in run(BINARY, "audit", "export", "--audit", url).splitlines()}
    assert answers and {answer["id"] for answer in answers} <= logged
    run(BINARY, "audit", "replay", "--audit", url)


class Load:
    """Clients that post a patient until the block ends, or for two minutes at the most."""

    def __init__(self, port, clients=6):
        self.answers, self.failures, self.stop = [], [], threading.Event()
        self.threads = [threading.Thread(target=self.client, args=(port,)) for _ in range(clients)]

    def client(self, port):
        connection, deadline = http.client.HTTPConnection("127.0.0.1", port, timeout=20), time.monotonic() + 120
        while not self.stop.is_set() and time.monotonic() < deadline:
            status, body = call(port, PREDICT, PATIENT, connection)
            if status == 200:
                self.answers.append(json.loads(body))
            else:
                self.failures.append(status)
                time.sleep(0.01)
        connection.close()

    def wait_for_answers(self, more=50):
        wanted = len(self.answers) + more
        wait_until(lambda: len(self.answers) >= wanted)

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stop.set()
        for thread in self.threads:
            thread.join()


@pytest.fixture
def start():
    """Starts processes, and kills those that are left at the end."""
    started = []

    def start(*words, **options):
        options = {"stderr": subprocess.DEVNULL, "start_new_session": True} | options
        started.append(subprocess.Popen([str(word) for word in words], **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def model(tmp_path):
    train(tmp_path / "pbc-routine.rf")
    shutil.copy(ROOT / "examples/pbc/pbc-routine.fhir.toml", tmp_path)
    return tmp_path / "pbc-routine.rf"


@pytest.fixture
def serve(start, model):
    return lambda port, url, *flags: start(
        BINARY, "serve", model, "--listen", f"127.0.0.1:{port}", "--audit", url, *flags
    )


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        shutil.chown(folder, "postgres")
        self.control("init", "-o", "--auth=trust --encoding=UTF8 --locale=C")
        self.start()

    def control(self, *words):
        program = max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        run(program, "-D", f"{self.folder}/data", *words, user="postgres", cwd=self.folder)

    def start(self):
        self.control("start", "-l", f"{self.folder}/log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.folder}")

    def stop(self):
        self.control("stop", "-m", "immediate")


@pytest.fixture
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        database = Postgres(folder)
        yield database
        database.stop()
