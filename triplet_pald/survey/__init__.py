"""Asking people.

- `settings`, `texts` and `settings_file`: what study.toml holds.
- `management` and `snapshot`: a survey as the researcher changes it, and as requests read it.
- `flow`: a participant's requests, from consent to an ending. `access` gives them a place, `agenda` and
  `question_queue` choose their questions, and `pay` says what each ending earns.
- `service`, `live_analysis`, `workers` and `jobs`: what a server needs besides.

Nothing is imported here, so that reading settings loads none of the rest.
"""
