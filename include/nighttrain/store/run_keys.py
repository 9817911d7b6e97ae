"""Where the store keeps each run."""

import re

from nighttrain.errors import SpecError, quote
from nighttrain.store.artifacts import fingerprint

RUNS, RECORD = "runs", "run.json"
EXPERIMENTS = "experiments"
"""Experiments have a folder of their own, so that nothing that reads the production runs can count them."""
TRIALS = "trials"
"""In a run's folder, this one holds a folder for each trial of a tuning."""
REPORT, RESULT, HISTORY = "report.html", "result.json", "history.html"


def run_key(run_id: str, folder: str = RUNS) -> str:
    """Return the key of a run's folder. Characters of Airflow's run ids that do not suit a path are replaced."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", run_id)[:100]
    return f"{folder}/{plain}" if plain == run_id else f"{folder}/{plain}-{fingerprint(run_id)[:6]}"


def check_experiment_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]{0,99}", name) or name.isdecimal():
        raise SpecError(
            f'An experiment needs a name such as "wider" or "lr-0.01", got {quote(name)}. Use up to 100 letters, '
            "digits, _, . and -, and not digits alone, which stand for a release."
        )
