"""Jobs that an owner starts."""

import time

from pickwell.errors import ConflictError
from pickwell.jobs import JobName, JobResult, job_document
from pickwell_functions.launch import start_job
from pickwell_functions.web import Request

# A job that was killed leaves no last word. Lambda allows none to run for longer than this.
_PRESUMED_DEAD_SECONDS = 900


def is_busy(job: JobResult) -> bool:
    return job.state in ("queued", "running") and time.time() - (job.started or 0) < _PRESUMED_DEAD_SECONDS


def run_once(request: Request, job: JobName) -> JobResult:
    """Start the job, unless it is under way."""
    document = job_document(request.live.site, job)
    if is_busy(document.read()):
        raise ConflictError(f"the {job} job is already under way")
    start_job(request.runtime, job, request.live.site)
    return document.read()
