"""Jobs that an owner starts."""

import time

from pickwell.errors import ConflictError
from pickwell.jobs import JobName, JobResult, job_document
from pickwell_functions.launch import start_job
from pickwell_functions.web import Request

# A job that never starts leaves no word. One that dies later is read as failed.
_LONGEST_QUEUED_SECONDS = 900


def is_busy(job: JobResult) -> bool:
    waited = time.time() - (job.started or 0)
    return job.state == "running" or (job.state == "queued" and waited < _LONGEST_QUEUED_SECONDS)


def run_once(request: Request, job: JobName) -> JobResult:
    """Start the job, unless it is under way."""
    document = job_document(request.live.site, job)
    if is_busy(document.read()):
        raise ConflictError(f"the {job} job is already under way")
    start_job(request.runtime, job, request.live.site)
    return document.read()
