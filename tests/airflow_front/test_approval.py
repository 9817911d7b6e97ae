"""Only a person's yes to the model that they were shown releases it."""

import pytest

from nighttrain.pipeline.nights import nights
from tests.airflow_front.direct import DirectRun
from tests.project import text

SECTIONS = {"push": {"approval": True}, "report": {"notify": {"email": "team@example.com"}}}


@pytest.fixture
def asking(released, mail):
    """A run that waits for an answer. It is forced, which must make no difference to an approval."""
    released.write_spec(**SECTIONS, export={"quantization": "float32"})
    run = DirectRun(released, {"data_date": "2024-03-02", "force": True}).proceed()
    assert (run.states["approve"], released.history.current.version) == ("awaiting_input", 1)
    return run


def test_the_request_shows_the_verdict_and_an_approval_releases_the_model(asking, released, mail):
    (request,) = asking.approval_requests
    assert (request.subject, request.options) == ("Release churn with data up to 2024-03-02?", ["Approve", "Reject"])
    assert "for the baseline (release 1)" in request.body
    assert mail.subjects == ["churn, 2024-03-02: Pending: it passed, and awaits approval"]

    assert asking.answer("Approve").result["outcome"] == "pushed"
    manifest = released.history.current.manifest
    assert (manifest.version, manifest.approved_by, manifest.forced_by) == (2, "ben", "ann")

    assert asking.clear("ingest").result["reasons"][0] == "ben approved it."
    night = nights(released.store)[-1]
    assert (night.run_id, night.kind, night.approved_by) == (asking.id, "manual", "ben")


def test_a_refusal_rejects_the_model_and_names_who_refused_also_when_it_asks_again(asking, released):
    asking.answer("Reject")
    assert (asking.states["approve"], asking.states["push"]) == ("success", "skipped")
    assert (asking.result["outcome"], asking.result["reasons"][0]) == ("rejected", "ben refused it.")

    (request,) = DirectRun(released, {"data_date": "2024-03-03", "force": True}).proceed().approval_requests
    assert "ben refused this same model on" in request.body


def test_without_an_answer_in_time_the_model_is_rejected(asking):
    asking.let_approval_time_out()
    assert (asking.states["approve"], asking.states["push"]) == ("success", "skipped")
    assert (asking.result["outcome"], asking.result["reasons"][0]) == ("rejected", "Nobody approved it within 3 days.")


def test_a_run_that_is_failed_while_it_asks_is_not_pending_and_can_ask_again(asking, released):
    assert asking.mark_failed("approve", by="cy").result["reasons"] == ["cy ended this run by marking it as failed."]
    night = nights(released.store)[-1]
    assert (night.outcome, night.ended_by) == ("failed", "cy")

    asking.clear("approve").mark("approve", "failed")
    assert (asking.result["outcome"], nights(released.store)[-1].ended_by) == ("failed", None)
    assert "ended before anyone answered" in text(asking.result)
    assert asking.clear("approve").answer("Approve").result["outcome"] == "pushed"


def test_marking_the_task_as_successful_is_no_approval(asking, released):
    assert asking.mark("approve", "success").result["outcome"] == "pending"
    assert released.history.current.version == 1


def test_a_cleared_task_does_not_ask_about_another_model(asking, released):
    released.write_spec(**SECTIONS, export={"quantization": "dynamic"})
    asking.clear("export")
    assert (asking.result["outcome"], len(asking.approval_requests)) == ("stopped", 1)
    assert "already asked about another model" in text(asking.result)
    assert released.history.current.version == 1
