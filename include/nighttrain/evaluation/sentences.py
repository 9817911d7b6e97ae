"""The phrases from which the sentences of a verdict are built."""

import math

import numpy as np

from nighttrain.errors import counted
from nighttrain.evaluation.comparison import Comparison, LabelledRows

_ROWS_NAMED = 3


def number(value: float | None, digits: int = 4) -> str:
    """Format a number with the given count of significant digits and no exponent."""
    if value is None:
        return "unknown"
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(decimals, 0), 12)}f}"


def capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def both_scores(comparison: Comparison) -> str:
    """Return a phrase such as "accuracy 0.91 against 0.93 for the baseline (release 6)"."""
    where = f"In the slice {comparison.slice}, " if comparison.slice else ""
    return (
        f"{where}{comparison.metric} {number(comparison.ours)} against {number(comparison.theirs)} for "
        f"{comparison.against}"
    )


def difference(comparison: Comparison) -> str:
    """Return a phrase such as "a loss of 0.02 on 1,000 rows (95% interval 0.01 to 0.03)"."""
    gain, margin = comparison.gain or 0, comparison.margin
    size = f"a {'gain' if gain > 0 else 'loss'} of {number(abs(gain), 2)}" if gain else "no difference"
    interval = f"95% interval {number(abs(gain) - margin, 2)} to {number(abs(gain) + margin, 2)}"
    return f"{size} on {counted(comparison.rows, 'row')} ({interval})"


def not_computable(comparison: Comparison) -> str:
    where = f" in the slice {comparison.slice}" if comparison.slice else ""
    whose = comparison.against if comparison.ours is not None else "the candidate"
    return (
        f"{comparison.metric} cannot be computed for {whose}{where}, "
        f"on the {counted(comparison.rows, 'test row')} that it can be compared on. "
        "Use a larger test set, or another evaluate.metric."
    )


def named_rows(rows: LabelledRows, chosen: np.ndarray) -> str:
    """Describe the first few rows of a mask."""
    numbers = np.flatnonzero(chosen).tolist()
    named = "; ".join(map(rows.describe, numbers[:_ROWS_NAMED]))
    return f"{named}; and {len(numbers) - _ROWS_NAMED:,} more" if len(numbers) > _ROWS_NAMED else named
