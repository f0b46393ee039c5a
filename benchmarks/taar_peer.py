"""Times mozilla-taar3's ensemble. It runs in TAAR's own environment, started by `benchmarks.taar`.

Reads the models from the JSON file named, then answers each line of clients with their CPU seconds.
"""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from taar.context import Context
from taar.interfaces import IMozLogging, ITAARCache
from taar.logs.stubs import LoggingStub
from taar.recommenders import CollaborativeRecommender, LocaleRecommender, SimilarityRecommender
from taar.recommenders.cache import TAARCache
from taar.recommenders.collaborative_recommender import positive_hash
from taar.recommenders.ensemble_recommender import EnsembleRecommender

SCORERS = {"collaborative": CollaborativeRecommender, "similarity": SimilarityRecommender, "locale": LocaleRecommender}


def cache_class(models):
    """Every fetch is answered from memory, which keeps TAAR off the network."""
    hashes = {item_id: positive_hash(item_id) for item_id in models["factors"]}
    fetched = {
        "locale_data": models["locales"],
        "collaborative_mapping_data": {str(n): {"id": i, "isWebextension": True} for i, n in hashes.items()},
        "collaborative_item_matrix": [{"id": hashes[i], "features": row} for i, row in models["factors"].items()],
        "similarity_donors": models["donors"],
        "similarity_lrcurves": models["curve"],
        "ensemble_weights": {"ensemble_weights": dict.fromkeys(SCORERS, 1 / len(SCORERS))},
        "whitelist": list(hashes),
    }
    methods = {f"_fetch_{name}": lambda self, value=value: value for name, value in fetched.items()}
    return type("MemoryCache", (TAARCache,), methods)


def main():
    context = Context()
    context["cache_settings"] = SimpleNamespace(DISABLE_TAAR_LITE=True, DISABLE_ENSEMBLE=False)
    context[IMozLogging] = LoggingStub(context)
    context[ITAARCache] = cache_class(json.loads(Path(sys.argv[1]).read_text()))(context)
    context["recommender_factory"] = SimpleNamespace(create=lambda name: SCORERS[name](context.child()))
    ensemble = EnsembleRecommender(context)
    for line in sys.stdin:
        seconds = []
        for client in json.loads(line):
            started = time.process_time()
            listed = ensemble.recommend(client, 10)
            seconds.append(time.process_time() - started)
            if len(listed) != 10:
                raise SystemExit("TAAR gave a short list, so its time would mean nothing")
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main()
