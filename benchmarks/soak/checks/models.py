"""These checks run a new release's files on raw rows, as an app and a server would."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from pathlib import Path

import numpy as np

from benchmarks.soak.checks.files import Bundle
from benchmarks.soak.checks.results import Claims
from benchmarks.soak.checks.store_files import Json, Splits, read, sha256, splits_of
from benchmarks.soak.checks.truth import KnownRelease, RunInputs
from benchmarks.soak.project import METRIC, TOLERANCE, Ride
from nighttrain.worker import LITERT, TENSORFLOW

Feed = dict[str, np.ndarray]

_SMALLEST_PROBABILITY = 1e-7


@dataclass(frozen=True)
class NewRelease:
    root: Path
    entry: Json
    inputs: RunInputs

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

    def rides(self, split: str) -> list[Ride]:
        return [self.inputs.usable[ticket] for ticket in self.splits[split]]

    def test_rides_fair_to(self, other: KnownRelease) -> list[Ride]:
        """Return the test rides that another release did not train on, and whose class it knows."""
        rides = self.rides("test")
        return [ride for ride in rides if ride.ticket not in other.trained_on and ride.payment in other.classes]


def classes_of(release: Path) -> list[str]:
    return (release / "labels.txt").read_text().splitlines()


def log_losses(release: Path, rides: list[Ride]) -> np.ndarray:
    """Return the loss of the release's model.tflite on each ride. Its labels.txt names the outputs."""
    probabilities = LITERT.call(_run_tflite, release / "model.tflite", _feed(rides))
    classes = classes_of(release)
    of_true_class = probabilities[np.arange(len(rides)), [classes.index(ride.payment) for ride in rides]]
    return -np.log(np.maximum(of_true_class.astype(np.float64), _SMALLEST_PROBABILITY))


def no_skew(release: NewRelease) -> Claims:
    feed = _feed(release.rides("test"))
    served = TENSORFLOW.call(_run_saved_model, release.folder / "saved_model", feed)
    with np.load(release.artifact("evaluate") / "candidate.npz") as scored:
        same = np.allclose(served, scored["probabilities"], atol=1e-4)
    yield same, "Raw inputs give other answers than were scored."
    gap = np.abs(LITERT.call(_run_tflite, release.folder / "model.tflite", feed) - served).max()
    yield gap < 0.02, f"The .tflite and the SavedModel are up to {gap:.3g} apart."


def fitted_on_training_rows(release: NewRelease) -> Claims:
    task = release.manifest["model"]["signature"]["task"]
    counts = Counter(dict(zip(task["classes"], task["counts"], strict=True)))
    yield counts == Counter(ride.payment for ride in release.rides("train")), "The classes were counted on other rows."
    numbers = read(release.folder / "training/preprocessing.json")["encoders"]["number"]["numbers"]
    centre = next(number["centre"] for number in numbers if number["input"] == "ticket")
    yield isclose(centre, np.median(release.splits["train"]), abs_tol=1), "An input is centred on other rows."


def as_scored(release: NewRelease) -> Claims:
    passed = [variant for variant in release.manifest["export"]["variants"] if not variant["problems"]]
    smallest = min(passed, key=lambda variant: variant["size_bytes"])["name"]
    scored = sha256(release.artifact("export") / f"tflite/{smallest}.tflite")
    yield scored is not None and sha256(release.folder / "model.tflite") == scored, "model.tflite is another file."
    score = log_losses(release.folder, release.rides("test")).mean()
    claimed = release.manifest["metrics"]["tflite"][METRIC]
    yield isclose(score, claimed, rel_tol=1e-4), f"model.tflite scores {score:.5g}; its manifest says {claimed:.5g}."


def no_worse(release: NewRelease, replaced: KnownRelease, replaced_folder: Path) -> Claims:
    """Apply the gate once more, to this release's file and the one that it replaced."""
    rides = release.test_rides_fair_to(replaced)
    differences = log_losses(release.folder, rides) - log_losses(replaced_folder, rides)
    loss = differences.mean()
    allowed = max(TOLERANCE, 2 * differences.std(ddof=1) / np.sqrt(len(rides)))
    yield loss <= allowed + 1e-4, f"It loses {loss:.3g} to {replaced_folder.name}, and {allowed:.3g} is allowed."


def made_from_intact_files(release: NewRelease) -> Claims:
    for stage in ("ingest", "validate", "train", "export"):
        folder = release.artifact(stage)
        commits = [Bundle(commit, release.root).files() for commit in folder.parent.glob("commit-*.json")]
        files = next(files for files in commits if folder / "summary.json" in files)
        damaged = [path.name for path, digest in files.items() if sha256(path) != digest]
        yield not damaged, f"It was made from a damaged {stage} artifact: {damaged}"


def the_first_app_can_run_it(release: NewRelease, replaced: KnownRelease | None) -> Claims:
    """The app's inputs never change in a soak, and it reads each class at the index that it had before."""
    classes, earlier = classes_of(release.folder), replaced.classes if replaced else []
    yield classes[: len(earlier)] == earlier, f"The classes {earlier} have become {classes}."
    answer = LITERT.call(_run_tflite, release.folder / "model.tflite", _feed(release.rides("test")[:1]))
    yield answer.shape == (1, len(classes)), f"Its answer has the shape {answer.shape}, for {len(classes)} classes."


def has_only_true_classes(release: NewRelease, replaced: KnownRelease | None) -> Claims:
    classes, earlier = classes_of(release.folder), replaced.classes if replaced else []
    yield set(classes) == {*earlier, *release.inputs.classes}, f"Its classes, {classes}, are not those of the data."


def _feed(rides: list[Ride]) -> Feed:
    """Return the rides as inputs, in the form that the model card describes."""
    return {
        "ticket": np.array([ride.ticket for ride in rides], np.float32),
        "distance": np.array([ride.distance for ride in rides], np.float32),
        "zone": np.array([ride.zone.encode() for ride in rides], object),
        "booked": np.array([ride.booked.timestamp() for ride in rides], np.int64),
    }


def _run_tflite(path: Path, feed: Feed) -> np.ndarray:
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_content=path.read_bytes()).get_signature_runner()(**feed)["probabilities"]


def _run_saved_model(folder: Path, feed: Feed) -> np.ndarray:
    import tensorflow as tf

    model = tf.saved_model.load(str(folder))
    outputs = model.signatures["serving_default"](**{name: tf.constant(values) for name, values in feed.items()})
    return outputs["probabilities"].numpy()
