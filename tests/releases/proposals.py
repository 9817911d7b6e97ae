"""Releases of made-up models, for testing the history without training anything."""

from datetime import UTC, date, datetime, timedelta

from nighttrain.evaluation.verdict import Check, Verdict
from nighttrain.features.schema import Input
from nighttrain.lite.variants import Exported, Variant
from nighttrain.releases.history import History
from nighttrain.releases.promotion import Proposal
from nighttrain.releases.release import Lineage, Manifest
from nighttrain.tasks.regression.task import Regression
from nighttrain.tasks.signature import ModelSummary, Signature

SIGNATURE = Signature(
    inputs=(Input(name="x", column="x", type="number"),),
    label="y",
    timezone="UTC",
    task=Regression(mean=0, deviation=1),
)
WIDER = SIGNATURE.model_copy(update={"inputs": (*SIGNATURE.inputs, Input(name="z", column="z", type="category"))})
FILES = ("model.tflite", "saved_model/saved_model.pb", "saved_model/variables/variables.index")


def day(number):
    return date(2024, 1, 1) + timedelta(number)


def quality(release):
    return int(release.entry.model_id.partition("-")[0])


def propose(store, run_id, night, score=0, model=None, force=False, compared=None, signature=SIGNATURE):
    """A model that passes against any release of no higher score. `compared` collects those that it was held to."""
    baseline = History.read(store).baseline(day(night))
    compared = [] if compared is None else compared
    compared.append(baseline and baseline.version)

    def write_files(draft):
        for name in FILES:
            (draft.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft.folder / name).write_text(manifest.model.id * 100)

    def compare(current):
        compared.append(current.version)
        check = Check(
            kind="baseline", status="passed" if force or score >= quality(current) else "failed", sentence="Compared."
        )
        return Verdict(metric="r2", checks=[check], metrics={}, baseline_metrics={}, beats_anchor=False, notes=[])

    manifest = Manifest(
        pipeline="p",
        data_date=day(night),
        run_id=run_id,
        created=datetime.now(UTC),
        forced_by="ann" if force else None,
        reasons=[],
        metric="r2",
        metrics=dict.fromkeys(["candidate", "baseline", "tflite"]),
        model=ModelSummary(id=f"{score}-{run_id if model is None else model}", signature=signature),
        export=Exported(settings="", variants=[Variant(name="float16", size_bytes=1)]),
        lineage=Lineage(spec={}, sources=[], code=[], libraries={}, artifacts={}),
    )
    return Proposal(manifest, write_files, baseline, False, compare)


def check_history(store):
    """What must hold at every moment, for any reader."""
    history = History.read(store)
    assert [release.version for release in history.releases] == list(range(1, len(history.releases) + 1))
    assert len({(release.entry.run_id, release.entry.model_id) for release in history.releases}) == len(
        history.releases
    )
    dates = [release.entry.data_date for release in history.standing]
    assert dates == sorted(dates)
    for release in history.standing[-3:]:
        assert set(FILES) < set(release.manifest.files)
        release.verify()
    return history
