"""Evaluates a site's recommendations. Its models are thrown away: nothing is published, and no epsilon is spent."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import compress

import numpy as np

from pickwell.jobs import recorded
from pickwell.locales import locale_chain
from pickwell.profiles import Profile
from pickwell.scoring.manifest import ENSEMBLE, POPULARITY
from pickwell.scoring.model import Client, Model
from pickwell.scoring.stack import SCORERS
from pickwell.settings.site import Settings
from pickwell.settings.training import Preset
from pickwell.shelf import Shelf
from pickwell.site import Site
from pickwell.stock import Stock
from pickwell.versions import Loaded
from pickwell_training.evaluation import splits
from pickwell_training.evaluation.lists import Answers, Questions, Rows
from pickwell_training.evaluation.results import (
    ALL,
    Comparison,
    Densities,
    Estimate,
    Evaluation,
    FeatureWorth,
    TimeSplit,
    evaluation_document,
)
from pickwell_training.fitting.ensemble import Fitted, fit_model
from pickwell_training.fitting.features import unused_features
from pickwell_training.fitting.masking import GROUPS

PAPER = "paper preset"
_EPSILONS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_LEAST_LOCALE_CLIENTS = 30
_MOST_LOCALES = 12
_DENSITY_POINTS = 200

Progress = Callable[[str], None]


class _Trial:
    """Fits models on one side of a split, and asks them the other side's questions."""

    def __init__(self, stock: Stock, settings: Settings, split: splits.Split) -> None:
        self.shelf, self.settings, self.split = Shelf(stock, settings, None, None), settings, split
        owned = [position for client in split.training for position in stock.known(client.items)]
        self._owners = np.bincount(owned, minlength=len(stock))

    def fit(self, clients: Sequence[Client] | None = None, *, keep_dropped: bool = False, **changes: object) -> Fitted:
        training = self.settings.training.model_copy(update=changes)
        clients = self.split.training if clients is None else clients
        return fit_model(clients, self.shelf.stock.items, training, self.settings.features, keep_dropped=keep_dropped)

    def ask(self, model: Model, questions: Questions | None = None) -> Answers:
        shelf = self.shelf.with_model(Loaded("evaluation", model))
        return Answers(shelf, questions or self.split.questions, self._owners)

    def ask_alone(self, scorer: str, clients: Sequence[Client] | None = None, **changes: object) -> Answers:
        """One scorer's answers for clients who own nothing yet, where features and locale are all there is."""
        fitted = self.fit(
            clients, keep_dropped=True, preset="default", scorers=(scorer,), time_budget_seconds=0, **changes
        )
        return self.ask(fitted.model(scorer if scorer in fitted.scorers else POPULARITY), self.cold())

    def cold(self) -> Questions:
        questions, rows = self.split.questions, self.groups()["cold"]
        return Questions(list(compress(questions.queries, rows)), questions.folds[rows])

    def groups(self) -> dict[str, Rows]:
        groups = np.array([query.group for query in self.split.questions.queries])
        return {ALL: np.ones(len(groups), dtype=bool)} | {group: groups == group for group in GROUPS}

    def locales(self) -> dict[str, Rows]:
        queries = self.split.questions.queries
        locales = [next(iter(locale_chain(str(query.client.features.get("locale", "")))), "") for query in queries]
        clients = Counter(
            locale for locale, query in zip(locales, queries, strict=True) if locale and query.group == "cold"
        )
        common = [locale for locale, count in clients.most_common(_MOST_LOCALES) if count >= _LEAST_LOCALE_CLIENTS]
        return {locale: np.array(locales) == locale for locale in common}


def _compare(answers: Mapping[str, Answers], parts: Mapping[str, Rows]) -> Comparison:
    return {
        part: {name: given.measures(rows) for name, given in answers.items()}
        for part, rows in parts.items()
        if rows.any()
    }


def _densities(paper: Fitted) -> Densities | None:
    if "similarity" not in paper.scorers:
        return None
    same, different = paper.arrays["similarity.same"], paper.arrays["similarity.different"]
    points = np.linspace(0, len(same) - 1, _DENSITY_POINTS).astype(int)
    distances = (paper.arrays["similarity.step"] * points).tolist()
    return Densities(
        distances=distances, same_cluster=same[points].tolist(), different_cluster=different[points].tolist()
    )


def _by_epsilon(trial: _Trial) -> list[tuple[float, Estimate]]:
    epsilons = sorted({*_EPSILONS, trial.settings.training.epsilon})
    return [(epsilon, trial.cold().mean(trial.ask_alone("locale", epsilon=epsilon).ndcg)) for epsilon in epsilons]


def _feature_worth(trial: _Trial, names: Sequence[str], progress: Progress) -> dict[str, FeatureWorth]:
    def ndcg_with(kept: set[str]) -> np.ndarray:
        clients = [
            Client(items, {n: v for n, v in known.items() if n in kept}) for items, known in trial.split.training
        ]
        return trial.ask_alone("regression", clients).ndcg

    cold, with_none, with_all, worth = trial.cold(), ndcg_with(set()), ndcg_with(set(names)), {}
    for name in names:
        progress(f"Measuring what {name} adds")
        worth[name] = FeatureWorth(
            alone=cold.mean(ndcg_with({name}) - with_none),
            beside_others=cold.mean(with_all - ndcg_with(set(names) - {name})),
        )
    return dict(sorted(worth.items(), key=lambda entry: -entry[1].beside_others.value))


def _add_time_split(result: Evaluation, stock: Stock, settings: Settings, profiles: Sequence[Profile]) -> None:
    cutoff = splits.time_cutoff(profiles)
    if cutoff is None or (split := splits.by_time(profiles, cutoff)).test_clients < splits.LEAST_TEST_CLIENTS:
        result.skipped["split by time"] = "too few installs have distinct times"
        return
    trial = _Trial(stock, settings, split)
    fitted = trial.fit()
    answers = {ENSEMBLE: trial.ask(fitted.model()), POPULARITY: trial.ask(fitted.model(POPULARITY))}
    result.by_time = TimeSplit(cutoff=cutoff, groups=_compare(answers, trial.groups()))


def _evaluate(stock: Stock, settings: Settings, profiles: Sequence[Profile], progress: Progress) -> Evaluation:
    split = splits.by_client(profiles)
    result = Evaluation(made=time.time(), training_clients=len(split.training), test_clients=split.test_clients)
    if split.test_clients < splits.LEAST_TEST_CLIENTS:
        result.skipped["recommendations"] = (
            f"only {len(profiles)} clients own a catalogue item, too few to hold some out"
        )
        return result
    trial = _Trial(stock, settings, split)
    progress("Fitting on the training clients")
    fitted = trial.fit(keep_dropped=True)
    paper = fitted if settings.training.preset == "paper" else trial.fit(keep_dropped=True, preset="paper")
    progress("Answering for the held-out clients")
    headline = {ENSEMBLE: trial.ask(fitted.model()), PAPER: trial.ask(paper.model())}
    answers = headline | {name: trial.ask(fitted.model(name)) for name in fitted.scorers if name in SCORERS}
    result.groups = _compare(answers, trial.groups())
    result.locales = _compare(headline | {POPULARITY: answers[POPULARITY]}, trial.locales())
    result.densities = _densities(paper)
    known, names = [client.features for client in split.training], fitted.manifest.features.names
    result.skipped |= unused_features(known, fitted.manifest.features)
    if any("locale" in features for features in known):
        progress("Trying other values of epsilon")
        result.epsilon, result.by_epsilon = settings.training.epsilon, _by_epsilon(trial)
    else:
        result.skipped["locales and epsilon"] = "no client has a locale"
    if names:
        result.features = _feature_worth(trial, names, progress)
    else:
        result.skipped["features"] = "the model uses none"
    progress("Splitting by time")
    _add_time_split(result, stock, settings, profiles)
    return result


def evaluate_recommendations(
    site: Site, preset: Preset | None = None, progress: Progress = lambda step: None
) -> Evaluation:
    """Also stores the result, for the panel."""
    with recorded(site, "evaluate") as job:
        settings, stock = site.settings(), Stock(site.catalogue.read())
        progress("Reading clients")
        visible = {item.item_id for item in stock.items if not item.hidden}
        chosen = settings.changed("training.preset", preset) if preset else settings
        result = _evaluate(stock, chosen, splits.sample_profiles(site.profiles, visible), progress)
        evaluation_document(site).write(result)
        job.message = f"Tested on {result.test_clients:,} clients"
    return result
