from types import SimpleNamespace

from benchmarks.soak.checks.history import one_release_from_the_same_inputs


def is_allowed(window, settings):
    first = SimpleNamespace(window={"monday": "as delivered"}, settings={"train.seed": 0})
    ((holds, _),) = one_release_from_the_same_inputs("run", SimpleNamespace(window=window, settings=settings), [first])
    return holds


def test_a_second_release_of_one_run_breaks_the_promise_unless_its_files_or_settings_changed():
    assert not is_allowed({"monday": "as delivered"}, {"train.seed": 0})
    assert is_allowed({"monday": "corrected"}, {"train.seed": 0})
    assert is_allowed({"monday": "as delivered"}, {"train.seed": 1})
