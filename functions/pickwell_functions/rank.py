"""The rank function. The five-minute schedule names no site, and then every site is ranked."""

from typing import Any

from pickwell.site import open_site
from pickwell_functions.runtime import current_runtime
from pickwell_training.rank import rank, rank_all


def handler(event: dict[str, Any], context: object) -> None:
    runtime = current_runtime(visitor_waits=False)
    try:
        if name := event.get("site"):
            rank(open_site(runtime.store, name))
        else:
            rank_all(runtime.store)
    finally:
        runtime.finish_invocation()
