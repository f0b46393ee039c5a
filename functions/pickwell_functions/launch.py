"""Starting a job in the background: another Lambda function on a stack, another process on one machine."""

import importlib
import json
import os
import subprocess
import sys
import threading
import time

from pickwell.errors import PickwellError
from pickwell.jobs import JobName, JobResult, job_document
from pickwell.site import Site
from pickwell_functions.runtime import Runtime

# Importing needs DuckDB, and evaluating needs SciPy; the two don't fit in one function.
_FUNCTIONS: dict[JobName, str] = {"train": "train", "evaluate": "train", "rank": "rank", "import": "rank"}


def start_job(runtime: Runtime, job: JobName, site: Site) -> None:
    """Returns at once. The job's document shows how it goes."""
    job_document(site, job).write(JobResult(state="queued", started=time.time()))
    if "PICKWELL_BUCKET" not in runtime.environ:
        threading.Thread(target=run_locally(runtime, job, site.name).wait, daemon=True).start()
        return
    import boto3

    from pickwell.storage.aws_errors import aws_failures

    function = runtime.environ[f"PICKWELL_{_FUNCTIONS[job].upper()}_FUNCTION"]
    with aws_failures("Lambda"):
        payload = json.dumps({"job": job, "site": site.name})
        boto3.client("lambda").invoke(FunctionName=function, InvocationType="Event", Payload=payload)


def run_locally(runtime: Runtime, job: JobName, site: str | None) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", __spec__.name, job, *([site] if site else [])]
    return subprocess.Popen(command, env=runtime.environ, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def _main(job: JobName, site: str | None = None) -> None:
    # Visitors come first on a shared machine.
    os.nice(10)
    handler = importlib.import_module(f"pickwell_functions.{_FUNCTIONS[job]}").handler
    try:
        handler({"job": job, "site": site}, None)
    except PickwellError as error:
        sys.exit(f"{job} failed: {error}")


if __name__ == "__main__":
    _main(*sys.argv[1:])  # type: ignore[arg-type]
