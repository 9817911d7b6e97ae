"""An app that has only LiteRT, NumPy and the generated client. It starts, updates and predicts."""

import json
import sys
from datetime import datetime

from churn_model import ChurnUpdater

bundled, site, cache, device, rows = sys.argv[1:]
updater, error = ChurnUpdater(site, cache, device, bundled), None
try:
    updater.update()
except Exception as failure:
    error = str(failure)
answers = []
for row in json.loads(rows):
    row["signed_up"] = row["signed_up"] and datetime.fromisoformat(row["signed_up"])
    answers.append(float(updater.model.predict(**row).probabilities[updater.model.classes.index("yes")]))
print(json.dumps({"version": updater.version, "answers": answers, "error": error}))
