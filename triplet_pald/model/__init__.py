"""Noisy answers in; orders, their uncertainty and the raters' reliability out.

The model is a Bayesian ordinal embedding. Items are points, and a rater tends to choose the option that is
nearer to the anchor. `estimate` runs its steps:

- `evidence` arranges the answers for fitting;
- `likelihood` is the probability of the answers given the points, `multiway` extends it to answers among more
  than two options, and `posterior` samples the points;
- `fit` averages the draws into predictions, and into orders for the engine;
- `cross_validation` chooses the hyperparameters, and tests whether the answers have any structure;
- `saturation` limits a busy source, `raters` weights all, `camps` divides them, and `rater_table` reports;
- `resampling` measures the uncertainty, and `selection` says how many more answers would reduce it.

Raters who only tell "same kind or not" have their own model: `item_kinds`, with `item_kind_tree`.
`feature_prior` makes the items' features a prior for both. `contest` compares the two on
held-out answers, and `blends` holds the estimates that need no n² memory. Start reading at `selection`, which
picks one.

A *source* is one rater: a person or a function. The *farness* of an option from an anchor is their
dissimilarity in units of log-odds. A constant that is given no derivation is an empirical choice, and
`benchmarks/answers.py`, `trust.py` and `surveys.py` show the effect of changing it.
"""
