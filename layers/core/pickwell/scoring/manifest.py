"""The readable half of a stored model: what it knows, how it weighs its scorers and how well it validated."""

from pydantic import BaseModel

POPULARITY = "popularity"
ENSEMBLE = "ensemble"


class Categorical(BaseModel):
    name: str
    values: list[str]
    pooled: bool  # Whether all other values, taken together, were common enough to learn from.


class Continuous(BaseModel):
    name: str
    edges: list[float]  # Between quantile bins.


class Features(BaseModel):
    categorical: list[Categorical] = []
    continuous: list[Continuous] = []


class Band(BaseModel):
    """The stack for clients who own at least `min_items`, up to where the next band starts."""

    min_items: int
    weights: dict[str, list[float]]  # For each scorer, a weight for each term of its calibration curve.
    fitted_on: str  # "masked clients", "logged installs" or "defaults"


class TrainingRecord(BaseModel):
    preset: str
    clients: int  # Those who own a catalogue item.
    sampled_clients: int
    items: int
    installs: int
    validation_clients: int
    logged_lists: int  # Shown lists with an install that helped to fit the weights.
    validation: dict[str, dict[str, float]]  # NDCG@10 by scorer (and "ensemble"), then by group (and "mean").
    weights: dict[str, dict[str, float]]  # Each scorer's part of the total weight, by items owned ("0", "2-3", "16+").
    tuned: dict[str, dict[str, float]]  # The options that tuning chose, by scorer.
    skipped: dict[str, str]  # What was left out, and why.


class ModelManifest(BaseModel):
    item_ids: list[str]  # Most owned first.
    features: Features
    bands: list[Band]
    training: TrainingRecord
