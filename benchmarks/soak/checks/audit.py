"""Which checks are made when, and what they remember from earlier nights."""

from collections import defaultdict
from datetime import date

from benchmarks.soak.checks import files, history, models, runs
from benchmarks.soak.checks.ledger import Ledger, Promise
from benchmarks.soak.checks.stored import Json, Stored
from benchmarks.soak.jobs import Job, Rollback, Tasks
from benchmarks.soak.machine import Attempt
from benchmarks.soak.world import World


class Audit:
    def __init__(self, world: World, stored: Stored) -> None:
        self.ledger = Ledger()
        self._world, self._stored = world, stored
        self.log_seen: list[Json] = []
        self._bundles: set[files.Bundle] = set()
        self._trained_on: dict[int, set[int]] = {}
        self._homes: dict[float | None, dict[int, str]] = defaultdict(dict)

    def after_attempt(self, job: Job, attempt: Attempt) -> None:
        """A release is found in the log, since a killed run may have made one that it never reports."""
        check, stored = self.ledger.check, self._stored
        check(Promise.NO_CRASH, [(attempt.crash is None, f"{job}\n{attempt.crash}")])
        check(Promise.NEVER_BACKWARDS, history.never_backwards(stored, self.log_seen, isinstance(job, Rollback)))
        check(Promise.REPEATABLE, history.released_once(stored))
        with self.ledger.looking(Promise.WHOLE_OR_ABSENT):
            known, self.log_seen = len(self.log_seen), stored.log()
            for entry in filter(None, (event["released"] for event in self.log_seen[known:])):
                self.release(entry)
        if attempt.killed_in:
            self.whole_store()
        else:
            self._new_bundles()

    def after_run(self, run: Tasks, given_up: bool = False) -> str | None:
        """Returns its outcome."""
        check, outcome = self.ledger.check, None
        with self.ledger.looking(Promise.READABLE):
            reported = runs.Reported(self._stored.result(run.run_id), self._world.window(run.data_date))
            outcome, homes = reported.result["outcome"], self._homes[run.overrides.get("data.split.test")]
            check(Promise.NO_CRASH, [(given_up or outcome != "failed", f"{run}: {reported.result['reasons']}")])
            check(Promise.NO_FUTURE, runs.no_future(reported))
            check(Promise.NO_LEAK, runs.no_leak(reported, homes, self._trained_on))
            check(Promise.NO_SILENT_LOSS, runs.no_silent_loss(reported))
            check(Promise.A_WHY, runs.a_why(reported))
            check(Promise.A_WHY, history.owns_up_to_its_release(self._stored, reported.result))
        if outcome == "pushed":
            check(Promise.NEVER_BACKWARDS, history.served_is_current(self._stored))
        return outcome

    def after_repeat(self, run: Tasks, events_before: int) -> None:
        self.ledger.check(Promise.REPEATABLE, history.repeat_does_nothing(self._stored, run.run_id, events_before))

    def after_rollback(self, target: int) -> None:
        current = max(self._stored.standing(), default=None)
        self.ledger.check(Promise.NEVER_BACKWARDS, [(current == target, f"A rollback to {target} gave {current}.")])
        self.ledger.check(Promise.NEVER_BACKWARDS, history.served_is_current(self._stored))

    def after_prune(self, needed: list[int]) -> None:
        left = list(self._stored.standing())[-2:]
        self.ledger.check(Promise.NEVER_BACKWARDS, [(left == needed, f"A prune left {left} in the place of {needed}.")])
        self.ledger.check(Promise.NEVER_BACKWARDS, history.anchors_are_kept(self._stored))
        self.whole_store()

    def release(self, entry: Json) -> None:
        check, stored, version = self.ledger.check, self._stored, entry["version"]
        window = self._world.window(date.fromisoformat(entry["data_date"]))
        shipped = models.Shipped(stored.root, entry, {ride.ticket: ride for day in window.values() for ride in day})
        self._trained_on[version] = {*shipped.splits["train"], *shipped.splits["validation"]}
        replaced = next((other for other in reversed(stored.standing().values()) if other["version"] < version), None)
        check(Promise.NO_SKEW, models.no_skew(shipped))
        check(Promise.NO_SKEW, models.fitted_on_training_rows(shipped))
        check(Promise.AS_SCORED, models.as_scored(shipped))
        check(Promise.NEVER_BACKWARDS, history.compared_with_the_one_before(stored, entry, replaced))
        if replaced:
            check(Promise.AS_SCORED, models.no_worse(shipped, replaced, self._trained_on[replaced["version"]]))

    def whole_store(self) -> None:
        self._bundles.clear()
        self._new_bundles()
        self.ledger.check(Promise.READABLE, files.readable(files.loose_documents(self._stored)))

    def _new_bundles(self) -> None:
        with self.ledger.looking(Promise.WHOLE_OR_ABSENT):
            known, self._bundles = self._bundles, set(files.bundles(self._stored))
            for bundle in self._bundles - known:
                self.ledger.check(Promise.WHOLE_OR_ABSENT, files.whole(bundle))
                self.ledger.check(Promise.READABLE, files.readable(files.documents_in(bundle)))
