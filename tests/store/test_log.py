from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nighttrain.store import Document, open_store
from nighttrain.store.documents import Damaged
from nighttrain.store.log import SUMMARISED_EVERY, Log


class Note(Document):
    number: int


def read(store):
    return Log.read(store, "notes", Note)


def numbers(store):
    return [note.number for note in read(store).items]


def add(store, number):
    while not read(store).append(Note(number=number)):
        pass


@pytest.fixture
def twenty(tmp_path):
    store = open_store(str(tmp_path), "p")
    for number in range(20):
        add(store, number)
    return store


def test_racing_writers_lose_nothing(location):
    store = open_store(location, "p")
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda number: add(store, number), range(18)))
    assert sorted(numbers(store)) == list(range(18))


def test_a_long_log_without_a_summary_gets_one_and_is_then_read_in_a_few_requests(gcs):
    store = open_store(gcs.new_bucket(), "p")
    for number in range(50):
        gcs.put(store.uri(f"notes/{number + 1:06d}.json"), Note(number=number).to_bytes())
    for number in range(50, 53):
        add(store, number)
    gcs.requests.clear()
    assert numbers(store) == list(range(53))
    assert 0 < gcs.count("download") <= SUMMARISED_EVERY


@pytest.mark.parametrize(("intact", "damaged"), [(b"}", b""), (b'"number": 6', b'"number": 7')])
def test_a_damaged_summary_is_passed_over_and_replaced(twenty, intact, damaged):
    twenty.replace("notes/summary.json", twenty.read("notes/summary.json").replace(intact, damaged))
    assert numbers(twenty) == list(range(20))
    add(twenty, 20)
    assert read(twenty).summarised == 21


@pytest.mark.parametrize("removed", [[3], [18], range(10, 21)])
def test_an_item_that_was_removed_by_hand_is_an_error_whether_summarised_or_not(twenty, removed):
    for number in removed:
        Path(twenty.uri(f"notes/{number:06d}.json")).unlink()
    with pytest.raises(Damaged, match=f"{removed[0]:06d}.json is missing"):
        read(twenty)
