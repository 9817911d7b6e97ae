from concurrent.futures import ThreadPoolExecutor

import pytest

from nighttrain.errors import NighttrainError, SpecError
from nighttrain.store import Document, build_artifact, open_store, store_location


class Note(Document):
    text: str


@pytest.fixture
def store(tmp_path):
    return open_store(str(tmp_path), "pipeline")


def writing(text):
    def build(draft):
        (draft.folder / "file").write_text(text)
        return Note(text=text)

    return build


def test_of_racing_creators_exactly_one_wins_and_its_content_stays(store):
    with ThreadPoolExecutor(16) as threads:
        won = list(threads.map(lambda n: store.create("a/key", bytes([n]) * 10_000), range(16)))
    assert won.count(True) == 1
    assert store.read("a/key") == bytes([won.index(True)]) * 10_000
    assert store.children("a") == ["key"]


def test_reading_an_empty_store_writes_nothing(store, tmp_path):
    assert (store.read("a"), store.children("a"), store.sizes("a")) == (None, [], {})
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("key", ["../other", "/etc/passwd", "a/../../b"])
def test_no_key_leads_out_of_the_store(store, key):
    with pytest.raises(ValueError, match="leads out"):
        store.read(key)


def test_an_artifact_is_built_once_for_the_same_inputs(store):
    first = build_artifact(store, "stage", [1], Note, writing("first"))
    again = build_artifact(store, "stage", [1], Note, writing("second"))
    other = build_artifact(store, "stage", [2], Note, writing("third"))
    assert (first.cached, again.cached, other.cached) == (False, True, False)
    assert (again.key, again.summary.text, other.summary.text) == (first.key, "first", "third")


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_an_artifact_that_lost_a_file_is_built_again(store, damage):
    damage(build_artifact(store, "stage", [1], Note, writing("first")).folder / "file")
    rebuilt = build_artifact(store, "stage", [1], Note, writing("second"))
    assert (rebuilt.cached, (rebuilt.folder / "file").read_text()) == (False, "second")
    assert build_artifact(store, "stage", [1], Note, writing("third")).key == rebuilt.key


def test_a_build_that_fails_leaves_nothing(store):
    def build(draft):
        writing("half")(draft)
        raise RuntimeError

    with pytest.raises(RuntimeError):
        build_artifact(store, "stage", [1], Note, build)
    assert store.sizes("") == {}


def test_the_loser_of_a_race_takes_the_winners_artifact(store):
    def overtaken(draft):
        build_artifact(store, "stage", [1], Note, writing("winner"))
        return writing("loser")(draft)

    assert build_artifact(store, "stage", [1], Note, overtaken).summary.text == "winner"
    assert sum(name.endswith("/file") for name in store.sizes("")) == 1


def test_a_document_of_a_later_format_asks_for_an_upgrade(store):
    store.create("note.json", b'{"format_version": 99}')
    with pytest.raises(NighttrainError, match="Upgrade Nighttrain"):
        Note.read(store, "note.json")


def test_the_store_is_the_option_else_the_variable_else_a_folder_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert store_location() == str(tmp_path / ".nighttrain")
    monkeypatch.setenv("NIGHTTRAIN_STORE", "from_variable")
    assert (store_location(), store_location("given")) == (str(tmp_path / "from_variable"), str(tmp_path / "given"))
    (tmp_path / "file").touch()
    with pytest.raises(SpecError, match="is a file"):
        store_location("file/store")
