from nighttrain.pipeline.run import Run
from tests.project import customers, text


def test_a_model_is_pending_until_that_very_model_is_approved(released):
    released.write("data.csv", customers(1800))
    released.write_spec(push={"approval": True}, evaluate={"tolerance": 0.1})
    day = ("--date", "2024-03-02")
    pending = released.run(*day, "--force")
    assert (pending["outcome"], pending["release"], released.history.current.version) == ("pending", None, 1)
    assert released("prune", "--keep", "0").status == 0

    run = Run.find(released.store, pending["run_id"])
    run.answer("another model's digest", granted=True, by="ann")
    assert run.execute(released.spec, "push").result.outcome == "pending"
    run.answer(run.record.results["push"].digest, granted=False, by=None)
    assert run.execute(released.spec, "push").result.reasons[0] == "Nobody approved it within 3 days."

    assert f"--date {day[1]} --approve" in released("run", *day).out
    other = ("--set", "export.quantization=float32")
    released.run(*day, "--until", "ingest")
    changed = released.run(*day, *other, "--approve")
    assert (changed["outcome"], released.history.current.version) == ("pending", 1)
    approved = released.run(*day, *other, "--approve")
    assert (approved["outcome"], approved["release"]["version"]) == ("pushed", 2)
    assert f"{released.history.current.manifest.approved_by} approved it." in text(approved)


def test_nobody_is_asked_about_a_model_that_would_not_be_released(released):
    assert released.run("--date", "2024-03-01", "--set", "push.approval=true")["outcome"] == "unchanged"
