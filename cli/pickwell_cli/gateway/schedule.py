"""Runs the jobs that EventBridge runs on a stack."""

import logging
import threading
import time
from collections.abc import Callable

from pickwell.durations import DAY_SECONDS
from pickwell.errors import PickwellError, UnavailableError
from pickwell.jobs import JobName, job_document
from pickwell.site import Site, site_names
from pickwell_functions.launch import run_locally
from pickwell_functions.runtime import Runtime

_TICK_SECONDS = 300
_PERIODS: dict[JobName, int] = {"import": DAY_SECONDS, "train": 7 * DAY_SECONDS}

logger = logging.getLogger(__name__)


def due_jobs(runtime: Runtime, now: float) -> list[tuple[JobName, str]]:
    """Each job and site whose last run is a period old. Stored times survive a restart, where timers would not."""
    due = []
    for name in site_names(runtime.store):
        for job, period in _PERIODS.items():
            try:
                last = job_document(Site(runtime.store, name), job).read()
            except UnavailableError as error:
                logger.error("%s", error)
                continue
            wait = period if last.state == "succeeded" else min(period, DAY_SECONDS)
            if now >= (last.started or 0) + wait:
                due.append((job, name))
    return due


def _rank(runtime: Runtime) -> None:
    run_locally(runtime, "rank", None).wait()


def _slow_jobs(runtime: Runtime) -> None:
    for job, site in due_jobs(runtime, time.time()):
        run_locally(runtime, job, site).wait()


def start_schedule(runtime: Runtime) -> None:
    def repeat(task: Callable[[Runtime], None]) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            try:
                task(runtime)
            except (PickwellError, OSError) as error:
                logger.error("%s", error)

    for task in (_rank, _slow_jobs):
        threading.Thread(target=repeat, args=(task,), daemon=True).start()
