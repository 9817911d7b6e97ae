"""Where the store keeps each run."""

import re

from nighttrain.store.artifacts import fingerprint

RUNS, RECORD = "runs", "run.json"
REPORT, RESULT, HISTORY = "report.html", "result.json", "history.html"


def run_key(run_id: str) -> str:
    """Airflow's run ids hold characters that paths and links are better without."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", run_id)[:100]
    return f"{RUNS}/{plain}" if plain == run_id else f"{RUNS}/{plain}-{fingerprint(run_id)[:6]}"
