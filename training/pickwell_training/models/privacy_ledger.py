"""The record of how much privacy a site's locale tables have spent."""

from pydantic import BaseModel

from pickwell.documents import Document, model_document
from pickwell.durations import DAY_SECONDS
from pickwell.settings.training import TrainingSettings
from pickwell.site import Site

_FORMAT = 1
_SCHEDULE_SLACK = 3600  # A weekly job may start a little sooner than it did the week before.


class LocaleRelease(BaseModel):
    table: str
    time: float
    epsilon: float
    delta: float
    locales: list[str]


class Ledger(BaseModel):
    releases: list[LocaleRelease] = []
    """Oldest first. Nothing is ever removed."""

    def spent(self, now: float) -> float:
        """Epsilon spent in the 365 days up to `now`."""
        return round(sum(release.epsilon for release in self.releases if release.time > now - 365 * DAY_SECONDS), 9)

    def allows(self, settings: TrainingSettings, now: float) -> bool:
        """Whether a fresh table may be drawn: the last one's period is over, and the yearly cap leaves room."""
        due = not self.releases or now >= self.releases[-1].time + settings.release_days * DAY_SECONDS - _SCHEDULE_SLACK
        return due and round(self.spent(now) + settings.epsilon, 9) <= settings.yearly_epsilon


def ledger_of(site: Site) -> Document[Ledger]:
    return model_document(site.store.blobs, site.path("privacy/ledger.json"), _FORMAT, Ledger)
