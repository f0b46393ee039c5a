"""Keeping experiments' stored counts up with the archive, so that showing a report need not wait for a count."""

import time
from datetime import UTC, datetime

from pickwell.experiments.design import Experiment
from pickwell.experiments.lifecycle import list_experiments
from pickwell.jobs import job_document, recorded
from pickwell.site import Site
from pickwell.tracking.manifest import manifest_of
from pickwell_training.experiments.counting import count_units
from pickwell_training.experiments.report import counts_document, events_expired

QUICK_EVENTS = 20_000


def outdated_since(site: Site, experiment: Experiment) -> float | None:
    """When its counts fell behind, or None if they are current. Only a rank run takes events in."""
    run, as_of = job_document(site, "rank").read(), counts_document(site, experiment).read().as_of
    changed = max(run.finished or run.started or 0, experiment.started)
    return None if as_of >= changed or (as_of and events_expired(site, experiment)) else changed


def is_quick_to_count(site: Site, experiment: Experiment) -> bool:
    first_day = datetime.fromtimestamp(experiment.started, UTC).date()
    return sum(part.size for part in manifest_of(site).read().parts if max(part.days) >= first_day) <= QUICK_EVENTS


def recount(site: Site, experiment: Experiment) -> None:
    counts_document(site, experiment).write(count_units(site, experiment, time.time()))


def recount_outdated(site: Site) -> None:
    """The `recount` job. The newest experiment comes first."""
    with recorded(site, "recount"):
        for experiment in list_experiments(site):
            if outdated_since(site, experiment):
                recount(site, experiment)
