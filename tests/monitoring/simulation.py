"""Made-up live scores of a pipeline that releases every night."""

import math
from datetime import date, timedelta

from nighttrain.monitoring.days import DayScore
from nighttrain.monitoring.drops import judge_days


def day_score(random, number, accuracy, promised, rows=500, gate_rows=1000):
    value = random.binomial(rows, accuracy) / rows
    return DayScore(
        version=number + 1,
        day=date(2024, 1, 1) + timedelta(number),
        fingerprint="",
        is_live=True,
        rows=rows,
        metrics={"accuracy": value},
        metric="accuracy",
        standard_error=max(math.sqrt(value * (1 - value) / rows), 1 / rows),
        luck=0.005,
        promised=promised,
        promised_rows=gate_rows,
    )


def flags(random, accuracies, true_at_the_gate, **sizes):
    """Whether each night is flagged. All gates share one test set, and so one sampling error, as under a hash split."""
    gate_rows = sizes.get("gate_rows", 1000)
    promised = random.binomial(gate_rows, true_at_the_gate) / gate_rows
    scores = [day_score(random, number, accuracy, promised, **sizes) for number, accuracy in enumerate(accuracies)]
    return [day.dropped_since is not None for day in judge_days(scores)]


def share_of_falls_flagged(random, trials, accuracy, quiet_days, **sizes):
    nights = [*[accuracy] * quiet_days, accuracy - 0.1]
    return sum(flags(random, nights, accuracy, **sizes)[-1] for _ in range(trials)) / trials


def share_of_quiet_nights_flagged(random, trials, accuracy, **sizes):
    return sum(sum(flags(random, [accuracy] * 100, accuracy, **sizes)) for _ in range(trials)) / trials / 100
