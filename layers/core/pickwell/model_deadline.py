"""The deadline for models that may hold a forgotten client. Weekly training meets it; this holds when nothing does."""

import time

from pickwell.durations import DAY_SECONDS
from pickwell.site import Site
from pickwell.versions import Versions

MODEL_DEADLINE_SECONDS = 35 * DAY_SECONDS


def withdraw_overdue_models(site: Site) -> None:
    """Served or held by an experiment, no model outlasts a client's forgetting by more than the deadline."""
    due = time.time() - MODEL_DEADLINE_SECONDS
    if overdue := [second for second in site.profiles.forgotten().values() if second <= due]:
        Versions(site, "models").withdraw(max(overdue) + 1)  # Their times are rounded down.
