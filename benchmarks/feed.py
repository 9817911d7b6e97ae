"""The training feed against the same model on tensors in memory, and the memory of training on 10 million rows."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from benchmarks import datasets
from benchmarks.harness import FASHION_MNIST, examples_of, run, run_command, scratch, show
from nighttrain.spec import load_spec
from nighttrain.stages.train.planning import planned_model
from nighttrain.training.build import build_network
from nighttrain.training.data.feeder import Feeder
from nighttrain.training.data.records import Records
from nighttrain.training.fit import compiled_loop, fit_preprocessor
from nighttrain.training.job import ALONE
from nighttrain.training.machines import Machines

ROUNDS = 15


def rates(folder: Path, described: dict[str, Any], steps: int) -> Iterator[tuple]:
    examples = examples_of(run(folder, described, until="ingest")[1])
    spec = load_spec(folder / f"{described['name']}.yaml")
    recipe, signature = planned_model(spec, examples, None)
    recipe = recipe.model_copy(update={"steps": steps})
    records = Records(examples, signature)
    preprocessor = fit_preprocessor(records, recipe)
    network = build_network(spec, recipe, preprocessor, records.head, None)
    loop = compiled_loop(network, recipe, Machines(ALONE), records.are_bulky)

    feeder = Feeder(records, preprocessor, recipe)
    # The best case: the batches are kept ready, so nothing is parsed, shuffled, sliced or augmented.
    ready = feeder.dataset().cache()
    sum(1 for _ in ready)
    feeds = {"tensors": ready.prefetch(8), "cached": feeder.dataset()}
    # Just too little memory. Its blocks are still several times smaller, and so more, than those of data that large.
    started, too_little = time.perf_counter(), (records.count("train") - 1) * records.row_bytes
    feeds["streamed"] = Feeder(records, preprocessor, recipe, memory_bytes=too_little).dataset()
    parsed = records.count("train") / (time.perf_counter() - started)
    seconds: dict[str, list[float]] = {name: [] for name in feeds}
    for _ in range(ROUNDS + 1):
        for name, dataset in feeds.items():
            started = time.perf_counter()
            loop.epoch(dataset, keras.callbacks.CallbackList(), 0, 0)
            seconds[name].append(time.perf_counter() - started)
    rate = {name: steps * recipe.batch_size / statistics.median(times[1:]) for name, times in seconds.items()}
    yield (
        spec.name,
        f"{rate['tensors']:,.0f}",
        *(f"{rate[n]:,.0f} ({rate[n] / rate['tensors']:.0%})" for n in ("cached", "streamed")),
        f"{parsed:,.0f}",
    )
    keras.backend.clear_session()


def measurements(folder: Path) -> Iterator[tuple]:
    datasets.write_table(folder / "table.csv", 200_000)
    yield from rates(folder, datasets.generated("table", "table.csv"), steps=384)
    yield from rates(
        folder, {"name": "fashion_mnist", "task": "classification", "data": {"source": str(FASHION_MNIST)}}, steps=48
    )


if __name__ == "__main__":
    with scratch() as folder:
        show(
            ["examples a second", "tensors in memory", "the feed, cached", "the feed, streamed", "parsing, once"],
            measurements(folder),
        )
        datasets.write_table(folder / "10m.csv", 10_000_000)
        measured = run_command(
            folder, datasets.generated("large", "10m.csv") | {"train": {"epochs": 1}}, "--until", "train"
        )
        seconds = measured.result["stages"]["train"]["seconds"]
        show(["one epoch on", "seconds", "peak GB"], [("10 million rows", seconds, measured.peak_gb)])
