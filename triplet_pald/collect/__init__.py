"""Putting questions to functions and models, and paying for each once.

An answer passes three files. `run` takes a question from a plan in `triplet_pald.sampling`, `calls` puts it
to the oracle, and `recorder` stores the reply. On the way, `oracle_checks` counts where the picks were shown,
and sees that a resumed run has the same oracle. `distance_run` takes the place of `run` for
an oracle whose distances or vectors are stored in place of answers.

The kinds of oracle are in `oracle` (functions, and the base class for a new kind), `distance_oracles` and
`language_model`, which reaches its server through `chat_client`.
"""
