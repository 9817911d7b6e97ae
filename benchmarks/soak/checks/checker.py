"""The checker decides which checks run when, and remembers what they need from earlier nights."""

from collections import defaultdict

from benchmarks.soak.checks import files, history, models, runs, statements, truth
from benchmarks.soak.checks.results import CheckResults, Promise
from benchmarks.soak.checks.store_files import Json, StoreFiles
from benchmarks.soak.damage import Damage
from benchmarks.soak.jobs import Job, RollbackJob, RunJob
from benchmarks.soak.process import Attempt
from benchmarks.soak.project import TaxiProject


class Checker:
    def __init__(self, project: TaxiProject, stored: StoreFiles, damage: Damage) -> None:
        self.results = CheckResults()
        self.log_seen: list[Json] = []
        self.inputs: dict[str, truth.RunInputs] = {}
        """This maps each run's id to what the run was given when it last started."""
        self._project, self._stored, self._damage = project, stored, damage
        self.releases: dict[int, truth.KnownRelease] = {}
        self._released_from: dict[str, list[truth.RunInputs]] = defaultdict(list)
        self._bundles: set[files.Bundle] = set()
        self._splits_by_test_fraction: dict[float, dict[int, str]] = defaultdict(dict)

    def before_attempt(self, job: Job) -> None:
        """Note what a run is given, since the files and the spec may have changed by the time that it ends."""
        if not isinstance(job, RunJob) or "ingest" not in job.phases:
            return
        standing = self._stored.standing()
        possible_baselines = [number for number, entry in standing.items() if entry["data_date"] <= str(job.data_date)]
        if job.forced_by:  # A forced run passes over a release whose manifest it cannot read.
            possible_baselines = [number for number in possible_baselines if self._has_intact_manifest(number)]
        self.inputs[job.run_id] = truth.RunInputs(
            data_date=job.data_date,
            window=self._project.window(job.data_date),
            settings=truth.dotted(self._project.spec) | job.overrides,
            forced_by=job.forced_by,
            baseline=max(possible_baselines, default=None),
            labels_are_swapped=self._project.labels_are_swapped,
            changed_while_read=job.rewrite is not None,
        )

    def after_attempt(self, job: Job, attempt: Attempt) -> None:
        """Check the log and each new release in it. A killed run may have made a release that it never reports."""
        check, stored = self.results.check, self._stored
        check(Promise.NO_CRASH, [(attempt.crash is None, f"{job}\n{attempt.crash}")])
        check(Promise.NEVER_BACKWARDS, history.never_backwards(stored, self.log_seen, isinstance(job, RollbackJob)))
        check(Promise.REPEATABLE, history.released_once(stored))
        with self.results.guard(Promise.WHOLE_OR_ABSENT):
            known, self.log_seen = len(self.log_seen), stored.log()
            for event in self.log_seen[known:]:
                if event["released"]:
                    self._check_is_no_repeat(event["released"]["run_id"])
                    self.check_release(event["released"])
        if attempt.killed_in:
            self.check_whole_store()
        else:
            self._check_new_bundles()

    def after_run(self, job: RunJob, given_up: bool = False) -> str | None:
        """Check a run that has reported, and return its outcome."""
        check, stored, outcome = self.results.check, self._stored, None
        with self.results.guard(Promise.READABLE):
            inputs = self.inputs[job.run_id]
            run = runs.ReportedRun(stored.result(job.run_id), inputs, self.obstacles(job), self._damage)
            outcome = run.outcome
            split_of = self._splits_by_test_fraction[inputs.settings["data.split.test"]]
            may_fail = given_up or bool(run.obstacles)
            check(Promise.NO_CRASH, [(may_fail or outcome != "failed", f"{job.run_id} failed: {run.reasons}")])
            check(Promise.NOTHING_WRONG_SHIPS, runs.blocked_by_its_obstacles(run))
            check(Promise.NO_FUTURE, runs.no_future(run))
            check(Promise.NO_LEAK, runs.no_leak(run, split_of, self.releases))
            check(Promise.NO_SILENT_LOSS, runs.no_silent_loss(run))
            check(Promise.REASON_GIVEN, runs.gives_its_reason(run, given_up))
            check(Promise.TRUTHFUL, history.result_names_its_release(stored, run.result))
            check(Promise.TRUTHFUL, statements.result_is_true(run))
            check(Promise.TRUTHFUL, statements.report_is_true(run))
            check(Promise.TRUTHFUL, statements.history_page_is_true(run, stored))
            check(Promise.TRUTHFUL, statements.unchanged_is_true(run, stored, self.releases))
        if outcome == "pushed":
            check(Promise.NEVER_BACKWARDS, history.served_is_current(stored))
        return outcome

    def after_repeat(self, job: RunJob, events_before: int) -> None:
        self.results.check(Promise.REPEATABLE, history.repeat_does_nothing(self._stored, job.run_id, events_before))

    def after_rollback(self, target: int) -> None:
        current = max(self._stored.standing(), default=None)
        self.results.check(Promise.NEVER_BACKWARDS, [(current == target, f"A rollback to {target} gave {current}.")])
        self.results.check(Promise.NEVER_BACKWARDS, history.served_is_current(self._stored))

    def after_prune(self, needed: list[int], whole_store: bool) -> None:
        left = list(self._stored.standing())[-2:]
        self.results.check(
            Promise.NEVER_BACKWARDS, [(left == needed, f"A prune left {left} in the place of {needed}.")]
        )
        self.results.check(Promise.NEVER_BACKWARDS, history.anchors_are_kept(self._stored, self._damage))
        if whole_store:
            self.check_whole_store()

    def _check_is_no_repeat(self, run_id: str) -> None:
        now, before = self.inputs[run_id], self._released_from[run_id]
        self.results.check(Promise.REPEATABLE, history.one_release_from_the_same_inputs(run_id, now, before))
        before.append(now)

    def check_release(self, entry: Json) -> None:
        check, stored, version = self.results.check, self._stored, entry["version"]
        release = models.NewRelease(stored.root, entry, self.inputs[entry["run_id"]])
        self.releases[version] = truth.KnownRelease(
            inputs=release.inputs,
            classes=models.classes_of(release.folder),
            trained_on={*release.splits["train"], *release.splits["validation"]},
            anchor=release.manifest["anchor"],
        )
        replaced = max((number for number in stored.standing() if number < version), default=None)
        known = self.releases[replaced] if replaced else None
        check(Promise.NO_SKEW, models.no_skew(release))
        check(Promise.NO_SKEW, models.fitted_on_training_rows(release))
        check(Promise.AS_SCORED, models.as_scored(release))
        check(Promise.NEVER_BACKWARDS, history.compared_with_the_one_before(stored, entry, replaced))
        check(Promise.NOTHING_WRONG_SHIPS, models.made_from_intact_files(release))
        check(Promise.NOTHING_WRONG_SHIPS, models.has_only_true_classes(release, known))
        check(Promise.APP_WORKS, models.the_first_app_can_run_it(release, known))
        check(Promise.TRUTHFUL, statements.lineage_is_true(release))
        check(Promise.TRUTHFUL, statements.card_is_true(release))
        check(Promise.TRUTHFUL, statements.card_compares_truly(release, stored, self.releases, self._damage))
        if replaced and known and not release.inputs.forced_by:
            check(Promise.AS_SCORED, models.no_worse(release, known, stored.folder_of(replaced)))
            check(Promise.TRUTHFUL, statements.has_something_new(release, known))

    def obstacles(self, job: RunJob) -> list[truth.Obstacle]:
        return list(truth.obstacles(self.inputs[job.run_id], self.releases, self.damaged_releases(job)))

    def damaged_releases(self, job: RunJob) -> dict[int, str]:
        """Return the path of the damaged file for the run's baseline and for its anchor, if they are damaged."""
        baseline = self.inputs[job.run_id].baseline
        needed = [baseline, self.releases[baseline].anchor] if baseline else []
        return {
            version: str(path)
            for version in needed
            for path in self._damage.flipped_in(self._stored.folder_of(version))
        }

    def check_whole_store(self) -> None:
        self._bundles.clear()
        self._check_new_bundles()
        self.results.check(Promise.READABLE, files.readable(files.loose_documents(self._stored), self._damage))

    def _check_new_bundles(self) -> None:
        with self.results.guard(Promise.WHOLE_OR_ABSENT):
            known, self._bundles = self._bundles, set(files.bundles(self._stored))
            for bundle in self._bundles - known:
                if not self._damage.is_damaged(bundle.listing):
                    self.results.check(Promise.WHOLE_OR_ABSENT, files.whole(bundle, self._damage))
                    self.results.check(Promise.READABLE, files.readable(files.documents_in(bundle), self._damage))

    def _has_intact_manifest(self, version: int) -> bool:
        return not self._damage.is_damaged(self._stored.folder_of(version) / "manifest.json")
