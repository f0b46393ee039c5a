"""Fits, checks and publishes a site's recommendation model."""

import time
from collections.abc import Callable
from functools import partial

from pydantic import BaseModel

from pickwell.jobs import recorded
from pickwell.scoring.manifest import TrainingRecord
from pickwell.settings.training import Preset
from pickwell.site import Site
from pickwell.versions import Versions
from pickwell_training.fitting.check import check
from pickwell_training.fitting.ensemble import fit_summary, plan_for
from pickwell_training.fitting.summary import Plan, Summary, summarise_all
from pickwell_training.locale_release import released_table

_VERSIONS_KEPT = 10
_LONGEST_KEPT_SECONDS = 35 * 86_400  # An old model may hold a donor who has since been forgotten.


class TrainingReport(BaseModel):
    version: str | None
    """None if a run that read newer data published first."""
    seconds: float
    record: TrainingRecord

    def outcome(self) -> str:
        return f"Published {self.version}" if self.version else "Not published, since a newer run finished first"


def train(
    site: Site,
    *,
    preset: Preset | None = None,
    progress: Callable[[str], None] = lambda step: None,
    source: Callable[[Plan], Summary] | None = None,
) -> TrainingReport:
    """Learns from the site's profiles, or from the clients that `source` summarises.

    `preset` overrides the site's own. If the new model fails its check, this raises and the served one stays.
    """
    with recorded(site, "train") as job:
        report = _train(site, preset, progress, source)
        job.message = f"{report.outcome()}; {report.record.describe()}"
    return report


def _train(
    site: Site, preset: Preset | None, progress: Callable[[str], None], source: Callable[[Plan], Summary] | None
) -> TrainingReport:
    started = time.time()
    site_settings = site.settings()
    settings = site_settings.training.under(preset)
    catalogue = list(site.catalogue.read().items.values())
    progress("Reading clients")
    summary = (source or partial(_summarise_profiles, site))(plan_for(catalogue, settings))
    fitted = fit_summary(
        summary,
        catalogue,
        settings,
        site_settings.features,
        locale_table=partial(released_table, site, settings, started),
        progress=progress,
    )
    progress("Checking and publishing")
    check(fitted)
    record, versions = fitted.manifest.training, Versions(site, "models")
    release = versions.publish(fitted.manifest.model_dump(), fitted.arrays, summary=record.model_dump(), as_of=started)
    versions.prune(lambda rank, old: rank < _VERSIONS_KEPT and old.published > started - _LONGEST_KEPT_SECONDS)
    return TrainingReport(version=release.version if release else None, seconds=time.time() - started, record=record)


def _summarise_profiles(site: Site, plan: Plan) -> Summary:
    return summarise_all(((key, profile.items, profile.features) for key, profile in site.profiles.scan()), plan)
