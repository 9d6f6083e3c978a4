"""cblearn's side of `benchmarks.surveys`. It runs in its own environment, as cblearn pins an old NumPy."""

import json
import sys
import time

import numpy as np
from cblearn.embedding import SOE, TSTE


def main(path: str) -> None:
    data = np.load(path)
    triplets, training, n = data["triplets"], data["training"], int(data["n"])
    accuracies, start = {}, time.perf_counter()
    for dimension in (2, 5, 10):
        for name, model in (
            ("SOE", SOE(dimension, n_init=1, random_state=0)),
            ("t-STE", TSTE(dimension, random_state=0)),
        ):
            hits = []
            for rows in training:
                anchor, winner, loser = model.fit(triplets[rows], n_objects=n).embedding_[triplets[~rows].T]
                hits.append(((anchor - winner) ** 2).sum(axis=1) < ((anchor - loser) ** 2).sum(axis=1))
            accuracies[f"{name} {dimension}"] = np.concatenate(hits).mean()
    print(json.dumps({"accuracies": accuracies, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(sys.argv[1])
