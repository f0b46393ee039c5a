"""From the event archive to counts of units. A unit is counted once, in the arm and locale of its first exposure."""

from datetime import UTC, date, datetime

from duckdb import DuckDBPyConnection
from pydantic import BaseModel

from pickwell.experiments.assignment import Assigner
from pickwell.experiments.design import Experiment
from pickwell.site import Site
from pickwell.tracking.records import EXPOSURE
from pickwell_training.events.archive import open_archive
from pickwell_training.events.workspace import texts

# Callers name their own locale, so only the commonest get a row.
MOST_LOCALES = 20
_OUTCOMES_AT_ONCE = 50_000

_EXPOSURES = """
    CREATE TEMP TABLE exposures AS
    SELECT epoch_ms(time) AS at_ms, list_id, visitor, client, locale, detail,
           -- A forgotten client's key is gone from the archive, and with it their unit.
           if(split_part(detail, ' ', 3) = 'visitor', printf('%016x', visitor), client) AS unit
    FROM events
    WHERE action = $exposure AND starts_with(list_id, $id) AND unit IS NOT NULL AND epoch_ms(time) <= $until_ms
"""
_UNITS = """
    CREATE TEMP TABLE units AS
    SELECT unit, first.at_ms, first.locale, faulted, split_part(first.detail, ' ', 1) AS arm,
           split_part(first.detail, ' ', 2)::INTEGER AS interleaved, split_part(first.detail, ' ', 3) AS kind
    FROM (
        SELECT unit, min({'at_ms': at_ms, 'locale': locale, 'detail': detail}) AS first,
               bool_or(split_part(detail, ' ', 4) = '1') AS faulted
        FROM exposures GROUP BY unit
    )
"""
# A beacon that names no client may still come from the very visitor who fetched a client's list.
_CLAIMS = """
    SELECT outcome.list_id, coalesce(outcome.client, served.client), printf('%016x', outcome.visitor),
           epoch_ms(outcome.time)
    FROM events outcome LEFT JOIN exposures served USING (list_id, visitor)
    WHERE outcome.action = $outcome AND starts_with(outcome.list_id, $id)
"""
_CREDITS = """
    CREATE TEMP TABLE credits AS SELECT unnest(?::JSON::VARCHAR[]) AS unit, unnest(?::JSON::BIGINT[]) AS at_ms
"""
_CELLS = """
    WITH outcomes AS (
        FROM credits
        UNION ALL
        SELECT client, epoch_ms(time) FROM events
        WHERE action = $outcome AND client IN (SELECT unit FROM units WHERE kind = 'key')
    ), converted AS (
        SELECT DISTINCT unit FROM units JOIN outcomes USING (unit)
        WHERE outcomes.at_ms - units.at_ms BETWEEN 0 AND $window_ms
    ), common AS (
        SELECT locale FROM units WHERE locale IS NOT NULL GROUP BY locale ORDER BY count(*) DESC, locale LIMIT $locales
    )
    SELECT arm, interleaved, common.locale, epoch_ms(at_ms)::DATE AS day, count(*) AS units,
           count(converted.unit) AS converted, count_if(kind = 'visitor') AS visitor_days,
           count_if(faulted) AS with_fault, count_if(converted.unit IS NULL AND at_ms + $window_ms > $now_ms) AS waiting
    FROM units LEFT JOIN converted USING (unit) LEFT JOIN common USING (locale)
    GROUP BY ALL ORDER BY ALL
"""


class Cell(BaseModel):
    arm: str
    interleaved: int
    locale: str | None
    """None for no locale, or a rare one."""
    day: date
    units: int
    converted: int
    visitor_days: int = 0
    with_fault: int = 0
    waiting: int = 0
    """Units that have not converted, and whose window is still open."""


class Counts(BaseModel):
    as_of: float = 0
    cells: list[Cell] = []
    refused_outcomes: int = 0
    """Those whose list ID was forged, or was served to someone else."""


def count_units(site: Site, experiment: Experiment, now: float) -> Counts:
    assigner = Assigner(experiment, site.keys().secret)
    with open_archive(site, datetime.fromtimestamp(experiment.started, UTC).date()) as db:
        until_ms = int((experiment.stopped or now) * 1000)
        db.execute(_EXPOSURES, {"exposure": EXPOSURE, "id": experiment.id, "until_ms": until_ms})
        db.execute(_UNITS)
        refused = _credit_outcomes(db, assigner)
        given = {"window_ms": int(experiment.window_hours * 3_600_000), "now_ms": int(now * 1000)}
        rows = db.execute(_CELLS, {"outcome": experiment.outcome, "locales": MOST_LOCALES, **given}).fetchall()
    cells = [Cell.model_validate(dict(zip(Cell.model_fields, row, strict=True))) for row in rows]
    return Counts(as_of=now, cells=cells, refused_outcomes=refused)


def _credit_outcomes(db: DuckDBPyConnection, assigner: Assigner) -> int:
    """Fills `credits` with the outcomes whose list was signed for their sender, and says how many were not."""
    experiment, refused = assigner.experiment, 0
    units: list[str] = []
    times: list[int] = []
    db.execute(_CLAIMS, {"outcome": experiment.outcome, "id": experiment.id})
    while claims := db.fetchmany(_OUTCOMES_AT_ONCE):
        for list_id, *senders, at_ms in claims:
            if unit := next((sender for sender in senders if sender and assigner.was_served(list_id, sender)), None):
                units.append(unit)
                times.append(at_ms)
            else:
                refused += 1
    db.execute(_CREDITS, [texts(units), texts(times)])
    return refused
