"""Ways to hurt a job, and to see what a store then holds and serves."""

import http.client
import json
import subprocess
import sys
from contextlib import closing, suppress
from itertools import count
from urllib.parse import urlsplit

from pickwell.errors import UnavailableError
from pickwell.site import Site
from pickwell_functions import recommend
from pickwell_functions.runtime import current_runtime
from tests.calls import BROWSER, call
from tests.events.interference import Killed, interfering

DAY = 86_400
_ENDINGS = {"killed": Killed(), "disk full": UnavailableError("the disk failed: No space left on device")}


def troubled_runs(site, fault, job, prepare=lambda write: None):
    """Runs `job(site)` with the fault at its first write, then at its second, and so on. Yields after each run.

    After a kill, or once the disk is full, no later write succeeds. The fault `overlap` is a whole second run.
    """
    for write in count():
        prepare(write)
        if not _run_troubled(site, fault, job, write):
            return
        yield write


def _run_troubled(site, fault, job, write):
    struck = []

    def strike():
        struck.append(fault)
        if fault == "overlap":
            job(site)
            return
        writes.pop()
        raise _ENDINGS[fault]

    store, writes = interfering(site.store, write, strike)
    with suppress(*([] if fault == "overlap" else [type(_ENDINGS[fault])])):
        job(Site(store, site.name))
    return bool(struck)


def listed(route="recommendations", *, cold=False, **query):
    """The answer of a server that has been running, or with `cold`, of one that has just started."""
    if cold:
        current_runtime.cache_clear()
    answer = call(recommend.handler, "GET", f"/v1/sites/default/{route}", query=query)
    assert answer.status == 200, answer.body
    return answer


def send(base, method, path, body=None, headers=None):
    """The status and text of a server's answer. The status is None if it gave none."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    with closing(http.client.HTTPConnection(urlsplit(base).netloc, timeout=60)) as connection:
        try:
            connection.request(method, path, data, BROWSER | (headers or {}))
            response = connection.getresponse()
            return response.status, response.read().decode()
        except (OSError, http.client.HTTPException) as error:
            return None, repr(error)


def capped(**limits):
    """The `pickwell` command, under limits such as `FSIZE=1000`."""
    settings = "".join(f"resource.setrlimit(resource.RLIMIT_{name}, ({n}, {n})); " for name, n in limits.items())
    code = f"import resource; {settings}from pickwell_cli.main import main; main()"
    # OpenBLAS reserves memory for each of the machine's cores.
    return "env", "OPENBLAS_NUM_THREADS=1", sys.executable, "-c", code


def refusal(program, home, *arguments):
    """What a command that must fail says."""
    command = [*program, "--home", str(home), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr
