from nighttrain.evaluation import test_set
from tests.project import summary_of


def test_a_test_set_that_is_streamed_gives_the_same_evaluation(released, tmp_path, monkeypatch):
    streamed, options = (
        released.copy_to(tmp_path / "streamed"),
        ("--set", "train.seed=1", "--set", "evaluate.slices=[plan, age]"),
    )
    expected = released.run(*options)
    monkeypatch.setattr(test_set, "_MOST_CELLS_IN_MEMORY", 10)

    result = streamed.run(*options)

    assert summary_of(expected, "evaluate")["mistakes"]
    assert summary_of(result, "evaluate") == summary_of(expected, "evaluate")
    assert result["metrics"] == expected["metrics"]
