"""The train function. The weekly schedule names no site, and then every site is trained."""

from typing import Any

from pickwell.jobs import for_each_site, recorded
from pickwell.site import Site, open_site
from pickwell_functions.runtime import current_runtime
from pickwell_training.train import train


def _train(site: Site) -> None:
    with recorded(site, "train") as result:
        report = train(site)
        result.message = f"Published {report.version}" if report.version else "A newer model was published meanwhile"


def handler(event: dict[str, Any], context: object) -> None:
    runtime = current_runtime(visitor_waits=False)
    try:
        if name := event.get("site"):
            _train(open_site(runtime.store, name))
        else:
            for_each_site(runtime.store, _train)
    finally:
        runtime.finish_invocation()
