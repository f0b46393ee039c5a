"""How each job last went, for `status`, the panel and the local schedule."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from pydantic import BaseModel

from pickwell.documents import Document, model_document
from pickwell.errors import PickwellError, UnavailableError
from pickwell.site import Site, site_names
from pickwell.storage.ports import Store

JobName = Literal["train", "rank", "import", "evaluate"]

logger = logging.getLogger(__name__)


class JobResult(BaseModel):
    state: Literal["never_run", "queued", "running", "succeeded", "failed"] = "never_run"
    started: float | None = None
    finished: float | None = None
    message: str = ""
    """What it did, or why it failed."""


def job_document(site: Site, job: JobName) -> Document[JobResult]:
    return model_document(site.store.blobs, site.path(f"jobs/{job}.json"), 1, JobResult)


def job_results(site: Site) -> dict[JobName, JobResult]:
    return {job: job_document(site, job).read() for job in get_args(JobName)}


@contextmanager
def recorded(site: Site, job: JobName) -> Iterator[JobResult]:
    """Record the block as a run of `job`. The block may set the result's `message`."""
    document, result = job_document(site, job), JobResult(state="running", started=time.time())
    document.write(result)
    try:
        yield result
        result.state = "succeeded"
    except BaseException as error:
        result.state, result.message = "failed", str(error) if isinstance(error, PickwellError) else repr(error)
        raise
    finally:
        result.finished = time.time()
        try:
            document.write(result)
        except UnavailableError as error:
            logger.error("%s", error)


def for_each_site(store: Store, run: Callable[[Site], object]) -> None:
    """One site's failure does not stop the others. It is raised at the end, so that the schedule sees it."""
    failures = []
    for name in site_names(store):
        try:
            run(Site(store, name))
        except Exception as error:
            logger.exception("site %s failed", name)
            failures.append(f"{name}: {error}")
    if failures:
        raise PickwellError("; ".join(failures))
