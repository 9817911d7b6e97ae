"""A damaged release is named wherever it would be used, and each way out that the message gives works."""

import pytest

import nighttrain
from nighttrain.errors import NighttrainError
from nighttrain.releases.promotion import promote
from tests.project import customers, text
from tests.releases.proposals import propose
from tests.store.damage import flip_a_bit

DAY = ("--date", "2024-03-01")
NAMED = "Release 1 is damaged"


@pytest.mark.parametrize("name", ["model.tflite", "manifest.json", "statistics.json"])
def test_a_damaged_release_neither_answers_nor_ships(stored, name):
    flip_a_bit(stored, f"releases/1-*/{name}")
    stored.write_spec(push={"serving_dir": "serving"})
    for call in [
        ("predict", stored.folder / "data.csv", "--runtime", "tflite", "--output", stored.folder / "out.csv"),
        ("fetch", "--output", stored.folder / "fetched"),
        ("run", *DAY),
    ]:
        said = stored(*call)
        assert (said.status, NAMED in said.err, name in said.err) == (1, True, True), said.err
    assert not [*stored.folder.glob("serving/*"), *stored.folder.glob("fetched/*")]


def test_a_model_in_python_stops_answering_once_its_file_is_damaged(released):
    model = nighttrain.Pipeline(released.spec_path, store=released.location).release()
    model.predict(customers(5))
    flip_a_bit(released, "releases/1-*/model.tflite")
    with pytest.raises(NighttrainError, match=NAMED):
        model.predict(customers(5))


@pytest.mark.parametrize("name", ["model.tflite", "manifest.json", "statistics.json"])
def test_force_replaces_the_only_release_even_with_the_same_model(stored, name):
    flip_a_bit(stored, f"releases/1-*/{name}")
    result = stored.run(*DAY, "--force")
    assert (result["outcome"], result["release"]["version"]) == ("pushed", 2)
    assert NAMED in text(result, "warnings")
    assert "| model.tflite | the trivial model |" in stored.history.current.read("model_card.md").decode()
    assert stored("fetch", "--output", stored.folder / "fetched").status == 0
    assert stored.run(*DAY)["outcome"] == "unchanged"
    assert stored("releases").status == stored("prune").status == 0


def test_training_does_not_start_from_damaged_weights(released):
    flip_a_bit(released, "releases/1-*/training/weights*")
    warm = (*DAY, "--set", "train.warm_start=true")
    assert NAMED in text(released.run(*warm, status=1))
    assert released.run(*warm, "--force")["outcome"] == "pushed"
    assert released.history.current.manifest.model.started_from is None


def test_a_rollback_leaves_a_release_whose_manifest_is_damaged(stored):
    promote(stored.store, propose(stored.store, "second", 100))
    stored.store.replace(f"{stored.history.current.entry.key}/manifest.json", b"{")
    assert "damaged" in stored("releases").out
    assert stored("rollback", "--to", 1).status == stored("prune").status == 0
    assert stored.run(*DAY)["outcome"] == "unchanged"


@pytest.mark.parametrize("stored", ["bucket"], indirect=True)
def test_a_damaged_local_copy_of_a_release_in_a_bucket_is_downloaded_again(stored):
    model = nighttrain.Pipeline(stored.spec_path, store=stored.location).release()
    before = model.predict(customers(5))
    model.tflite.write_bytes(bytes(model.tflite.stat().st_size))
    assert model.predict(customers(5)).equals(before)
