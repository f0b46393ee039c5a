"""Running and timing the product from outside."""

import contextlib
import os
import re
import subprocess
import sys
import time
from typing import NamedTuple

BROWSER = {
    "origin": "http://localhost",
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def _command(home, *arguments):
    return [sys.executable, "-m", "pickwell_cli", "--home", str(home), *map(str, arguments)]


def pickwell(home, *arguments) -> Run:
    """One whole command, from starting Python to its exit, with its peak memory."""
    started = time.perf_counter()
    with subprocess.Popen(_command(home, *arguments), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"pickwell {' '.join(map(str, arguments))} failed")
    return Run(time.perf_counter() - started, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024), output)


def import_folder(home, folder):
    for kind in ("items", "clients", "installs"):
        pickwell(home, "import", kind, folder / f"{kind}.csv")


@contextlib.contextmanager
def serving(home):
    """Yields the port and process of a `pickwell serve` on loopback."""
    command = _command(home, "serve", "--port", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield int(re.search(r":(\d+)", server.stdout.readline())[1]), server
        finally:
            server.terminate()


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
