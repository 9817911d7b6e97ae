"""How often the gate is right, by simulation: accuracy near 0.85, and models that disagree on 5% of rows."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import show
from nighttrain.errors import counted
from tests.evaluation.simulation import a_year, share_of_bad_slices_caught, share_that_passes

TRIALS, YEARS = 2000, 30


def measurements(random: np.random.Generator) -> Iterator[tuple[str, str]]:
    for size, gain in ((10_000, -0.01), (1000, -0.04), (10_000, 0.01)):
        case = f"{counted(round(abs(gain) * 100), 'point')} {'better' if gain > 0 else 'worse'}, on {size:,} rows"
        yield case, f"{share_that_passes(random, TRIALS, size, gain):.1%} pass"
    shares = [a_year(random, 0)[0] for _ in range(YEARS)]
    yield (
        "equal, for a year on the same 10,000 rows",
        f"{np.mean(shares):.1%} pass; {min(shares):.1%} in the worst year",
    )
    yield (
        "equal, with 50 slices of 500 rows",
        f"{1 - share_that_passes(random, TRIALS // 2, 25_000, 0, 50):.1%} blocked",
    )
    yield "one of those slices has lost 15 points", f"{share_of_bad_slices_caught(random, TRIALS // 10):.1%} caught"
    losses = 100 * np.array([a_year(random, -0.002)[1] for _ in range(YEARS)])
    yield (
        "each 0.2 points below the release, for a year",
        f"{losses.mean():.2f} points lost; {losses.max():.1f} in the worst year",
    )


if __name__ == "__main__":
    show(["candidates that are truly", "result"], measurements(np.random.default_rng(0)))
