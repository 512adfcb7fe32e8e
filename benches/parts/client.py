"""Starting a server on this machine, and calling it."""

import http.client
import json
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from peers import load

from .timing import BINARY, vectors

PORT = 18099
# The flags for no audit log, and for the default one.
LOGS = {"no audit log": ("--audit", "off"), "SQLite": ()}


def call(path: str, body: bytes | None = None) -> float:
    """The milliseconds that one request takes."""
    connection = http.client.HTTPConnection("127.0.0.1", PORT)
    connection.connect()
    start = time.perf_counter()
    connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    text = reply.read()
    took = time.perf_counter() - start
    connection.close()
    if reply.status != 200:
        sys.exit(f"{path}: {reply.status} {text[:300]!r}")
    return 1000 * took


def median_ms(path: str, body: object = None) -> float:
    data = None if body is None else json.dumps(body).encode()
    return statistics.median(call(path, data) for _ in range(7))


def under_wrk(path: str, requests: list[str], connections: int, seconds: int, script: str = "") -> dict[str, float]:
    """The rate and latencies of these requests in rotation. One that fails ends the benchmark."""
    figures = load.load(requests, PORT, path, connections, seconds, more_script=script)
    if figures["failed"]:
        sys.exit(f"{path}: {figures}")
    return figures


@contextmanager
def server(probe: str, *words: object) -> Iterator[float]:
    """Runs a server on a new audit log, and gives the milliseconds until it first answered."""
    for file in Path().glob("riskforest-audit.db*"):
        file.unlink()
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in words], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and time.perf_counter() < start + 300:
                try:
                    call(probe)
                    break
                except ConnectionError:
                    time.sleep(0.002)
            yield 1000 * (time.perf_counter() - start)
        finally:
            process.send_signal(signal.SIGTERM)


def serve(*words: str, level: str = "avx2") -> tuple[str, ...]:
    return (*vectors(level), BINARY, "serve", "--listen", f"127.0.0.1:{PORT}", *words)
