"""A site's published models, as listings show them. This loads neither SciPy nor any model."""

from typing import NamedTuple

from pickwell.scoring.manifest import TrainingRecord
from pickwell.site import Site
from pickwell.versions import Versions


class ModelVersion(NamedTuple):
    version: str
    published: float
    is_current: bool
    record: TrainingRecord


def list_models(site: Site) -> list[ModelVersion]:
    """Newest first."""
    pointer = Versions(site, "models").pointer.read()
    return [
        ModelVersion(r.version, r.published, r.version == pointer.current, TrainingRecord.model_validate(r.summary))
        for r in pointer.releases
    ]
