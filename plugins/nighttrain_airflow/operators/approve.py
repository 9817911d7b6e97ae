"""Asking a person to approve a model before the push."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Context

from nighttrain.errors import SpecError
from nighttrain.spec.sections.push import APPROVAL_DAYS
from nighttrain.store import fingerprint
from nighttrain_airflow.markdown import approval_request
from nighttrain_airflow.notify import send_message
from nighttrain_airflow.operators.base import StageOperator
from nighttrain_airflow.places import report_address

if TYPE_CHECKING:
    from nighttrain.pipeline.run import Run

APPROVE, REJECT = "Approve", "Reject"


class ApproveOperator(StageOperator, HITLOperator):
    """Shows the verdict among Airflow's required actions, and waits for an answer without holding a worker.

    It asks only if the candidate would otherwise be released. It takes HITLOperator's `assigned_users`, `notifiers`
    and `response_timeout`.
    """

    stage = "approve"
    template_fields = StageOperator.template_fields  # The request's text quotes data, so it must not be a template.

    def __init__(self, **kwargs: Any) -> None:
        kwargs.setdefault("response_timeout", timedelta(days=APPROVAL_DAYS))
        super().__init__(subject="Release this model?", options=[APPROVE, REJECT], **kwargs)

    def execute(self, context: Context) -> Any:
        from nighttrain.pipeline.approval import pending_digest

        with self._handling_errors():
            run = self._get_run(context)
            spec = self._spec_of(run)
            if not spec.push.approval:
                raise SpecError(f"{spec.file.name} does not ask for approval. Add push: {{approval: true}} to it.")
            run.forget_answer()
            push = run.execute(spec, "push")  # Without an approval, the push stops at the outcome pending.
            digest = pending_digest(run.record)
            if digest is None:
                return self._finish(context, run, push.result)
            self._remember_shown(context, run, digest)
            if spec.score:  # The answer can take days, and the day's predictions must not wait for it.
                try:
                    run.execute(spec, "score")
                except Exception:
                    self.log.exception("The predictions could not be written. The score task will try again.")

        result = run.report()
        self.subject = f"Release {spec.name} with data up to {result.newest_row or result.data_date}?"
        self.body = approval_request(result, report_address(self.dag_id, context["run_id"]))
        try:
            send_message(spec, run, result, context)
        except Exception:  # The request must appear even if the message fails.
            self.log.exception("The message could not be sent.")
        return HITLOperator.execute(self, context)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> Any:
        timed_out = event.get("error_type") == "timeout"
        answer = None if timed_out else super().execute_complete(context, event)
        granted = bool(answer and answer["chosen_options"] == [APPROVE])
        with self._handling_errors():
            run = self._get_run(context)
            digest = (run.store.read(_shown_digest_key(context, run)) or b"").decode()
            run.answer(digest, granted, by=answer["responded_by_user"]["name"] if answer else None)
            if granted:
                return {"path": None, "cached": False, "outcome": None}
            push = run.execute(self._spec_of(run), "push")
        return self._finish(context, run, push.result)

    def _remember_shown(self, context: Context, run: "Run", digest: str) -> None:
        """Store the digest of the model that the request shows, and raise if this task has shown another.

        Airflow keeps a request's first text when the task is cleared, so one task can ask about only one model.
        """
        run.store.create(_shown_digest_key(context, run), digest.encode())
        if run.store.read(_shown_digest_key(context, run)) != digest.encode():
            error = SpecError(
                "This task has already asked about another model, and Airflow would show that request's text again. "
                "Trigger a new run; it will reuse this one's work."
            )
            run.fail("push", error)
            raise error


def _shown_digest_key(context: Context, run: "Run") -> str:
    """Return the key of the digest that the request shows. A run that is deleted and triggered again gets a new one."""
    return f"{run.record.key}/shown-{fingerprint(context['dag_run'].run_after)[:8]}"
