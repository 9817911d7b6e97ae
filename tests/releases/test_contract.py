"""The app keeps working: a release keeps its baseline's contract until a person asks for a new one."""

import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from nighttrain.lite.runtime import LiteModel
from nighttrain.pipeline.prune import prune
from nighttrain.releases.contract import Contract
from nighttrain.releases.event_log import LOG, LOG_COPY, Event
from nighttrain.releases.history import History, roll_back
from nighttrain.releases.promotion import promote
from nighttrain.store import open_store
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.foreign import TensorInfo
from nighttrain.tasks.signature import ModelSummary
from tests.clients.apps import python_client
from tests.project import Project, customers, text
from tests.releases.proposals import SIGNATURE, WIDER, propose

LENIENT = {"tolerance": 0.15}  # On so few test rows, a good model could be rejected by chance.
ROW = {"age": np.float32([30]), "plan": np.array([b"pro"], object), "spend": np.float32([80])}


def contract_of(*classes, portable=False, signature=SIGNATURE):
    task = Classification(classes=classes, counts=[1] * len(classes))
    return Contract.of(ModelSummary(id="", signature=signature.model_copy(update={"task": task})), portable)


def test_appended_classes_keep_the_contract_and_any_other_change_is_put_into_words():
    first = contract_of("a", "b")
    assert contract_of("a", "b", "c").changes_from(first) == []
    assert "The classes, in order, are" in contract_of("b", "c").changes_from(first)[0]
    assert contract_of("a", "b", signature=WIDER).changes_from(first) == [
        'Give the new input "z", which is string [rows].'
    ]
    assert first.changes_from(contract_of("a", "b", signature=WIDER)) == ['The input "z" is gone.']
    assert contract_of("a", "b", portable=True).changes_from(first)[0] == (
        'Give the input "x" as float32 [1] instead of float32 [rows].'
    )


def test_a_file_whose_tensors_depart_from_the_contract_is_noticed():
    contract = contract_of("a", "b", portable=True)
    x, scores = (
        TensorInfo(name="x", dtype="float32", shape=[1]),
        TensorInfo(name="probabilities", dtype="float32", shape=[1, 2]),
    )
    assert list(contract.violations([x], [scores])) == []
    for inputs in ([], [x, x.model_copy(update={"name": "z"})], [x.model_copy(update={"dtype": "int64"})]):
        assert len(list(contract.violations(inputs, [scores]))) == 1


def numbers(store):
    return [release["contract"] for release in History.read(store).listing()["releases"]]


def test_a_contract_that_comes_back_gets_its_old_number(tmp_path):
    store = open_store(str(tmp_path), "p")
    promote(store, propose(store, "a", 1))
    promote(store, propose(store, "b", 2, signature=WIDER))
    roll_back(store, None, "ann")
    promote(store, propose(store, "c", 3))
    promote(store, propose(store, "d", 4, signature=WIDER))
    assert numbers(store) == [1, 2, 1, 2]
    assert History.read(store).contract_changes() == {
        2: ["Release 2 began contract 2.", 'Give the new input "z", which is string [rows].']
    }


def test_a_run_does_not_undo_a_contract_that_began_while_it_trained(tmp_path):
    store = open_store(str(tmp_path), "p")
    promote(store, propose(store, "a", 1))
    slow = propose(store, "slow", 3)
    promote(store, propose(store, "b", 2, signature=WIDER))
    assert promote(store, slow).outcome == "rejected"


def test_releases_from_before_contracts_get_numbers_that_pruning_does_not_change(tmp_path):
    store = open_store(str(tmp_path), "p")
    for night, signature in enumerate([SIGNATURE, WIDER, WIDER, WIDER]):
        promote(store, propose(store, f"run{night}", night, force=True, signature=signature))
    for key in (f"{folder}/{name}" for folder in (LOG, LOG_COPY) for name in store.children(folder)):
        entry = Event.read(store, key).released.model_copy(update={"contract": None})
        store.replace(key, Event.read(store, key).model_copy(update={"released": entry}).to_bytes())
    assert numbers(store) == [1, 2, 2, 2]
    assert prune(store, 0, False, "ann").releases == [1, 2]
    promote(store, propose(store, "later", 9, signature=WIDER))
    assert numbers(store) == [2, 2, 2]


def test_a_column_is_added_upstream_and_taken_up_only_when_asked_for(released):
    before = released.ingest().summary.rows
    released.write("data.csv", customers().assign(tenure=np.arange(1500) % 37))
    result = released.run("--date", "2024-03-02")
    assert (result["outcome"], result["contract"]) == ("unchanged", 1)
    assert "name it in data.add" in text(result)

    released.write_spec({"add": ["tenure"]}, evaluate=LENIENT)
    result = released.run("--date", "2024-03-03")
    assert (result["outcome"], result["contract"], result["rows"]) == ("pushed", 2, before)
    change = 'Give the new input "tenure", which is float32 [rows].'
    assert change in text(result)
    assert change in released("releases").out
    assert change in released.history.current.read("model_card.md").decode()


def test_a_column_that_is_taken_up_has_not_drifted_by_appearing(project):
    project.write("days/2024-03-01.csv", customers())
    project.write_spec({"source": "days/{date}.csv"})
    project.run("--date", "2024-03-01")
    project.write("days/2024-03-02.csv", customers(seed=1).assign(tenure=np.arange(1500) % 37))
    result = project.run("--date", "2024-03-02", "--set", "data.add=[tenure]", "--until", "validate")
    assert ('used as features: "tenure"' in text(result), "drifted" in text(result)) == (True, False)


def test_a_column_is_retired_upstream_and_the_advice_keeps_the_app_working(project):
    project.write("data.csv", customers().assign(region=np.arange(1500) % 7))
    project.write_spec()
    project.run("--date", "2024-03-01")
    project.write("data.csv", customers(seed=1))
    assert "add it to data.drop" in text(project.run("--date", "2024-03-02", status=3))
    project.write_spec({"drop": ["region"]}, evaluate=LENIENT)
    result = project.run("--date", "2024-03-02")
    assert (result["outcome"], result["contract"]) == ("pushed", 1)
    model = LiteModel(Path(result["release"]["tflite"]))
    answers = [model(ROW | {"region": np.float32([region])})["probabilities"] for region in (0, 6, np.nan)]
    assert np.ptp(answers, axis=0).max() == 0


def with_share(share, rows=2500, seed=0):
    """Customers of whom that share stays."""
    pool = customers(3 * rows, seed)
    staying = round(share * rows)
    return pool.loc[[*pool.index[pool.left == "no"][:staying], *pool.index[pool.left == "yes"][: rows - staying]]]


def test_a_majority_that_slips_below_four_fifths_changes_neither_the_outputs_nor_the_metric(project):
    project.write_spec(evaluate=LENIENT)
    for night, share in ((1, 0.83), (2, 0.77)):
        project.write("data.csv", with_share(share, seed=night))
        result = project.run("--date", f"2024-03-0{night}")
        assert (result["outcome"], result["contract"]) == ("pushed", 1)
        assert project.history.current.manifest.metric == "pr_auc"
        assert set(LiteModel(Path(result["release"]["tflite"]))(ROW)) == {"probabilities", "class_index"}


def test_a_change_that_nobody_asked_for_is_rejected_at_export(released, monkeypatch):
    """Training keeps the contract by itself, so the baseline is made to look like one with another label."""
    other = released.history.current.manifest.contract.model_copy(update={"label": "stayed"})
    monkeypatch.setattr("nighttrain.releases.release.Manifest.contract", property(lambda _: other))
    released.write("data.csv", customers(seed=1))
    result = released.run("--date", "2024-03-02", "--set", "evaluate.tolerance=0.15")
    assert (result["outcome"], result["contract"]) == ("rejected", 1)
    assert "no setting asks for a new contract" in text(result)


EVENTS = st.sampled_from(["add", "drop", "reorder", "drift", "share", "class"])


@pytest.mark.slow
@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(EVENTS, min_size=5, max_size=5), st.randoms(use_true_random=False), st.booleans())
def test_a_caller_written_for_release_1_runs_every_later_release_until_a_person_begins_a_contract(
    events, random, portable
):
    with tempfile.TemporaryDirectory() as folder:
        project, first_day = Project(Path(folder)), date(2024, 3, 1)
        extras, dropped, share, shift, third_class = ["region", "visits", "device"], [], 0.83, 0, False

        def night(number, *arguments, **data):
            rows = with_share(share, 900, number)
            noise = np.random.default_rng(number).integers(0, 5, (len(extras), len(rows)))
            rows = rows.assign(spend=rows.spend + shift, **dict(zip(extras, noise, strict=True)))
            if third_class:
                rows.loc[rows.age > 75, "left"] = "retired"
            if "reorder" in events[:number]:
                rows = rows[random.sample(list(rows), rows.shape[1])]
            day = first_day + timedelta(number)
            project.write(f"days/{day}.csv", rows)
            project.write_spec(
                {"source": "days/{date}.csv", "window_days": 2, "drop": dropped} | data,
                evaluate=LENIENT,
                export={"platforms": ["web" if portable else "android"]},
            )
            return project.run("--date", day, *arguments)

        assert night(0)["outcome"] == "pushed"
        client = python_client(project.history.current)
        row = {"age": 30, "plan": "pro", "spend": 80.0, "region": 1, "visits": None, "device": 2}
        for number, event in enumerate(events, 1):
            if event == "add":
                extras.append(f"new{number}")
            elif event == "drop" and len(extras) > 1:
                dropped.append(extras.pop(0))
            share = random.choice([0.6, 0.77, 0.86]) if event == "share" else share
            shift += 4 * (event == "drift")
            third_class |= event == "class"
            assert night(number)["contract"] == 1
        releases = project.history.releases
        assert len(releases) >= 3
        for release in releases:
            model = client.ChurnModel.load(release.folder)
            assert model.classes[:2] == ["no", "yes"]
            assert model.classes[model.predict(**row).class_index] in ("no", "yes")

        extras.append("tenure")
        assert night(6, "--force", add=["tenure"])["contract"] == 2
        with pytest.raises(ValueError, match="number of inputs"):
            client.ChurnModel.load(project.history.current.folder)
