from pathlib import Path

import pytest

from nighttrain.spec.sections.tune import Tune
from nighttrain.store import open_folder
from nighttrain.training.tuning import Study
from tests.project import customers, summary_of, text

KILLER = """
import os, pathlib, signal, keras

class Killer(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        with pathlib.Path(__file__).with_name("epochs").open("a+") as epochs:
            epochs.write(".")
            if epochs.tell() == 6:
                epochs.flush()
                os.kill(os.getpid(), signal.SIGKILL)

def callbacks(spec):
    return [Killer()]
"""


@pytest.mark.slow
def test_tuning_beats_a_poor_start_without_the_test_rows_survives_a_kill_and_holds_until_it_is_due(project):
    project.write("killer.py", KILLER)
    tune = {"trials": 4, "every_days": 5, "learning_rate": {"min": 0.001, "max": 0.03}, "hidden": [[16], [32, 8]]}
    project.customers(train={"epochs": 2, "learning_rate": 1e-6, "callbacks": "killer:callbacks", "tune": tune})

    def run(day, *more, **options):
        return project.run("--date", f"2024-03-{day:02d}", "--until", "train", *more, **options)

    examples = Path(project.run("--until", "validate")["stages"]["ingest"]["path"])
    for path in examples.glob("test/*"):  # Reading any of them would now fail.
        path.write_bytes(b"\xff" * path.stat().st_size)
    assert "ended by SIGKILL" in text(run(10, status=1))
    tuned = run(10)
    assert (project.folder / "epochs").stat().st_size == 4 * 2 + 1  # Only the epoch that was cut short came twice.
    chosen = summary_of(tuned, "train")
    assert (tuned["stages"]["train"]["cached"], chosen["history"][-1]["val_accuracy"] > 0.85) == (True, True)
    assert len(project.store.children("tensorboard")) == 4
    assert Path(tuned["report"]).read_text().count("train.learning_rate <b>") == 3

    project.write("data.csv", customers(1600))
    later = run(14)
    assert later["stages"]["tune"] | {"seconds": 0} == tuned["stages"]["tune"] | {"seconds": 0, "cached": True}
    assert summary_of(later, "train")["settings"]["learning_rate"] == chosen["settings"]["learning_rate"]
    assert summary_of(run(14, "--set", "train.learning_rate=0.5"), "train")["settings"]["learning_rate"] == 0.5
    assert run(15)["stages"]["tune"]["path"] != tuned["stages"]["tune"]["path"]


def test_a_trial_that_diverges_loses_and_an_earlier_date_does_not_use_a_later_tuning(project):
    project.customers(train={"epochs": 1, "learning_rate": 1e30, "tune": {"trials": 2}})
    later = project.run("--date", "2024-03-10", "--until", "tune")
    assert "diverged" in Path(later["report"]).read_text()
    project.write("data.csv", customers(1400))
    assert (
        project.run("--date", "2024-03-09", "--until", "tune")["stages"]["tune"]["path"]
        != later["stages"]["tune"]["path"]
    )


@pytest.mark.parametrize("ended", [True, False], ids=["one after the other", "all at once"])
def test_no_two_trials_have_the_same_settings(project, ended):
    tune = Tune(trials=20, batch_size=[16, 32, 64], hidden=[[8], [16]])
    study, asked = Study(open_folder(project.location), "study", tune, seed=0), []
    for number in range(tune.count):
        asked.append(study.ask(number))
        if ended:
            study.tell(asked[-1].model_copy(update={"loss": float(number)}))
    assert len({trial.described for trial in asked}) == len(asked) == 7
