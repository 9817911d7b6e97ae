"""What a new release must show when its files are run on the world's raw rows, as an app and a server would."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from pathlib import Path

import numpy as np

from benchmarks.soak.checks.ledger import Claims
from benchmarks.soak.checks.stored import Json, Splits, read, sha256, splits_of
from benchmarks.soak.world import TOLERANCE, Ride
from nighttrain.worker import LITERT, TENSORFLOW

Feed = dict[str, np.ndarray]


@dataclass(frozen=True)
class Shipped:
    root: Path
    entry: Json
    rides: Mapping[int, Ride]

    @property
    def folder(self) -> Path:
        return self.root / self.entry["key"]

    @cached_property
    def manifest(self) -> Json:
        return read(self.folder / "manifest.json")

    def artifact(self, stage: str) -> Path:
        return self.root / self.manifest["lineage"]["artifacts"][stage]

    @cached_property
    def splits(self) -> Splits:
        return splits_of(self.artifact("ingest"))

    @cached_property
    def feed(self) -> Feed:
        """The test rows, as the model card describes the inputs."""
        rides = [self.rides[ticket] for ticket in self.splits["test"]]
        return {
            "ticket": np.array([ride.ticket for ride in rides], np.float32),
            "distance": np.array([ride.distance for ride in rides], np.float32),
            "zone": np.array([ride.zone.encode() for ride in rides], object),
            "booked": np.array([ride.booked.timestamp() for ride in rides], np.int64),
        }

    def fares(self, split: str) -> np.ndarray:
        return np.array([self.rides[ticket].fare for ticket in self.splits[split]])

    def answers_of(self, release: Path) -> np.ndarray:
        return LITERT.call(_run_tflite, release / "model.tflite", self.feed)


def no_skew(release: Shipped) -> Claims:
    served = TENSORFLOW.call(_run_saved_model, release.folder / "saved_model", release.feed)
    with np.load(release.artifact("evaluate") / "candidate.npz") as scored:
        yield np.allclose(served, scored["prediction"], atol=1e-3), "Raw inputs give other answers than were scored."
    gap = np.abs(release.answers_of(release.folder) - served).max()
    yield gap < 0.02 * release.fares("train").std(), f"The .tflite and the SavedModel are up to {gap:.3g} apart."


def fitted_on_training_rows(release: Shipped) -> Claims:
    scaled_by = release.manifest["model"]["signature"]["task"]["mean"]
    yield isclose(scaled_by, release.fares("train").mean(), rel_tol=1e-5), "The label is scaled by other rows."
    numbers = read(release.folder / "training/preprocessing.json")["numbers"]
    centre = next(number["centre"] for number in numbers if number["input"] == "ticket")
    yield isclose(centre, np.median(release.splits["train"]), abs_tol=1), "An input is centred on other rows."


def as_scored(release: Shipped) -> Claims:
    passed = [variant for variant in release.manifest["export"]["variants"] if not variant["problems"]]
    smallest = min(passed, key=lambda variant: variant["size_bytes"])["name"]
    scored = sha256(release.artifact("export") / f"tflite/{smallest}.tflite")
    yield scored is not None and sha256(release.folder / "model.tflite") == scored, "model.tflite is another file."
    rmse = float(np.sqrt(np.square(release.answers_of(release.folder) - release.fares("test")).mean()))
    claimed = release.manifest["metrics"]["tflite"]["rmse"]
    yield isclose(rmse, claimed, rel_tol=1e-4), f"model.tflite scores {rmse:.5g}, and its manifest says {claimed:.5g}."


def no_worse(release: Shipped, replaced: Json, trained_on: set[int]) -> Claims:
    """The gate once more: this file against the one that it replaced, on the rows that neither trained on."""
    fair = np.array([ticket not in trained_on for ticket in release.splits["test"]])
    ours, theirs = (
        np.square(release.answers_of(folder) - release.fares("test"))[fair]
        for folder in (release.folder, release.root / replaced["key"])
    )
    loss = np.sqrt(ours.mean()) - np.sqrt(theirs.mean())
    influence = ours / (2 * np.sqrt(ours.mean())) - theirs / (2 * np.sqrt(theirs.mean()))
    allowed = max(TOLERANCE, 2 * influence.std(ddof=1) / np.sqrt(fair.sum()))
    yield loss <= allowed + 1e-4, f"It loses {loss:.3g} to release {replaced['version']}; {allowed:.3g} is allowed."


def _run_tflite(path: Path, feed: Feed) -> np.ndarray:
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_content=path.read_bytes()).get_signature_runner()(**feed)["prediction"]


def _run_saved_model(folder: Path, feed: Feed) -> np.ndarray:
    import tensorflow as tf

    model = tf.saved_model.load(str(folder))
    outputs = model.signatures["serving_default"](**{name: tf.constant(values) for name, values in feed.items()})
    return outputs["prediction"].numpy()
