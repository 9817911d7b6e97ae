"""These checks show that the release log and the serving folder never go backwards, and that no release repeats."""

from collections import Counter
from collections.abc import Sequence

from benchmarks.soak.checks.results import Claims
from benchmarks.soak.checks.store_files import Json, StoreFiles, read, sha256
from benchmarks.soak.checks.truth import RunInputs
from benchmarks.soak.damage import Damage
from nighttrain.releases.history import History
from nighttrain.store import open_folder


def never_backwards(stored: StoreFiles, before: Sequence[Json], may_withdraw: bool) -> Claims:
    """`before` is the log as it was last seen."""
    log, standing = stored.log(), stored.releases("withdrawn")
    yield log[: len(before)] == before, "An event of the log has been changed or removed."
    yield may_withdraw or not any(e["withdrawn"] for e in log[len(before) :]), "It went back without a rollback."
    versions = [event["released"]["version"] for event in log if event["released"]]
    yield versions == list(range(1, len(versions) + 1)), f"The releases are numbered {versions}."
    dates = [entry["data_date"] for entry in standing.values()]
    yield dates == sorted(dates), "A release has replaced one with a later data date."
    theirs = [release.version for release in History.read(open_folder(str(stored.root))).standing]
    yield theirs == list(stored.standing()), "Nighttrain reads another history than the log holds."


def compared_with_the_one_before(stored: StoreFiles, entry: Json, replaced: int | None) -> Claims:
    named = read(stored.root / entry["key"] / "manifest.json")["replaced"]
    yield named == replaced, f"Release {entry['version']} says that it replaced {named}."


def served_is_current(stored: StoreFiles) -> Claims:
    *_, current = stored.standing().values()
    highest = max(stored.serving.glob("[0-9]*"), key=lambda folder: int(folder.name))
    model = stored.root / current["key"] / "saved_model"
    files = [path.relative_to(model) for path in model.rglob("*") if path.is_file()]
    same = bool(files) and all(sha256(highest / name) == sha256(model / name) for name in files)
    yield same, f"{highest} is not release {current['version']}."


def anchors_are_kept(stored: StoreFiles, damage: Damage) -> Claims:
    """Without its anchor, a release that is rolled back to would let small losses add up unnoticed."""
    kept = stored.releases("pruned")
    for version, entry in stored.standing().items():
        manifest = stored.root / entry["key"] / "manifest.json"
        if damage.is_damaged(manifest):
            continue
        anchor = read(manifest)["anchor"]
        yield anchor in kept, f"Release {version} stands, and its anchor, {anchor}, has been pruned."


def result_names_its_release(stored: StoreFiles, result: Json) -> Claims:
    made = [version for version, entry in stored.standing().items() if entry["run_id"] == result["run_id"]]
    if made and "push" in result["stages"]:
        named = result["release"] and result["release"]["version"]
        yield named in made, f"{result['run_id']} made release {made}, and its result names {named}."


def released_once(stored: StoreFiles) -> Claims:
    """The soak never forces a model that was released before, so no model makes two releases."""
    counts = Counter(entry["model_id"] for entry in stored.releases().values())
    yield counts.total() == len(counts), f"Released twice: {counts.most_common(1)}"


def one_release_from_the_same_inputs(run_id: str, now: RunInputs, before: list[RunInputs]) -> Claims:
    """A run makes a second release only if it was started again after its files or its settings had changed."""
    is_a_repeat = any((earlier.window, earlier.settings) == (now.window, now.settings) for earlier in before)
    yield not is_a_repeat, f"{run_id} made a second release from the same files and settings."


def repeat_does_nothing(stored: StoreFiles, run_id: str, events_before: int) -> Claims:
    made = [event["released"] for event in stored.log()[events_before:] if event["released"]]
    yield not made, f"The repeat {run_id} released {made}."
    stages = stored.result(run_id)["stages"]
    redone = [name for name in ("ingest", "train") if stages.get(name, {}).get("path") and not stages[name]["cached"]]
    yield not redone, f"The repeat {run_id} did {redone} again."
