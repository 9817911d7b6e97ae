"""Where the store keeps each run."""

import re

from nighttrain.store.artifacts import fingerprint

RUNS, RECORD = "runs", "run.json"
REPORT, RESULT, HISTORY = "report.html", "result.json", "history.html"


def run_key(run_id: str) -> str:
    """Return the key of a run's folder. Characters of Airflow's run ids that do not suit a path are replaced."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", run_id)[:100]
    return f"{RUNS}/{plain}" if plain == run_id else f"{RUNS}/{plain}-{fingerprint(run_id)[:6]}"
