"""Nighttrain from Python."""

import datetime
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nighttrain.commands.experiments import experiments, find_experiment
from nighttrain.commands.experiments.compare import compare
from nighttrain.commands.notebook import save_objects, split_objects
from nighttrain.commands.rollback import rollback
from nighttrain.pipeline import store_of, user_name
from nighttrain.pipeline.approval import approve_run
from nighttrain.pipeline.preflight import check_setup, check_stage
from nighttrain.pipeline.run import Run
from nighttrain.pipeline.status import read_status
from nighttrain.prediction.handles import Model, model_of
from nighttrain.releases.history import History
from nighttrain.releases.publishing import roll_out
from nighttrain.reports.result import Result
from nighttrain.spec import Spec
from nighttrain.spec.dates import data_date
from nighttrain.spec.load import changed, load_spec, restore_spec
from nighttrain.store import Store, store_location

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class Pipeline:
    """A spec and its store.

    Example::

        pipeline = Pipeline({"name": "churn", "task": "classification", "data": {"source": "a.csv", "label": "left"}})
        pipeline.run()
        pipeline.release().predict(new_customers)

    :param spec: The path of a spec, or a dictionary of its keys, in which relative paths start at the working folder.
        In a dictionary, `data.source` may be a DataFrame, and `data.prepare` and `model` may be functions.
    :param store: A folder or `gs://` path. The default is `NIGHTTRAIN_STORE`, or else `./.nighttrain`.
    """

    def __init__(self, spec: str | Path | Mapping[str, Any], *, store: str | Path | None = None) -> None:
        if isinstance(spec, Mapping):
            content, self._objects = split_objects(spec)
            self.spec = restore_spec(content, Path("the spec").absolute())
        else:
            self.spec, self._objects = load_spec(spec), {}
        self._location = store_location(str(store) if store else None)

    def __repr__(self) -> str:
        return f"Pipeline({self.spec.name!r}, store={self._location!r})"

    def run(
        self,
        date: datetime.date | str | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        until: str | None = None,
        force: bool = False,
        approve: bool = False,
        experiment: str | None = None,
    ) -> Result:
        """Run the pipeline once, like `nighttrain run`. A rejection is returned as a result, and an error is raised.

        With `experiment`, it does what `nighttrain try` does under that name, and releases nothing.
        """
        store = self._store()
        spec, overrides = self._spec_with(set or {}, store)
        day = data_date(spec, date.date() if isinstance(date, datetime.datetime) else date)
        check_stage(spec, until)
        check_setup(spec, store)
        forced_by = user_name() if force else None
        run = Run.start(
            spec.name, store, day, overrides=overrides, forced_by=forced_by, until=until, experiment=experiment
        )
        try:
            run.execute_all(spec)
            if approve:
                approve_run(run, spec, user_name())
        finally:
            run.cancel_jobs()
            result = run.report()
            run.prune(spec)
        return result

    def releases(self) -> "pd.DataFrame":
        """Return one row for each release, indexed by its number, with the scores of its TFLite file."""
        import pandas as pd

        history = History.read(self._store())
        rows = {
            release.version: {
                "data_date": release.entry.data_date,
                "current": release == history.current,
                "withdrawn": release.withdrawn,
                "contract": history.contract_of(release),
                **(release.manifest.shipped_metrics if release.has_intact_manifest else {}),
            }
            for release in history.releases
            if not release.pruned
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("version")

    def release(self, version: int | None = None) -> Model:
        """Return a release by its number. The default is the current release."""
        return model_of(self.spec, History.read(self._store()).find(version))

    def experiment(self, name: str) -> Model:
        """Return the model of an experiment."""
        return find_experiment(experiments(self._store()), name).as_model(self.spec)

    def compare(self, *names: str | int) -> "pd.DataFrame":
        """Score experiments and releases on the same rows, like `nighttrain compare`, and return a row for each."""
        import pandas as pd

        store = self._store()
        result = compare(self._spec_with({}, store)[0], store, names)
        for warning in result.warnings:
            log.warning("%s", warning)
        rows = {
            model.version or model.name: {
                "outcome": model.outcome,
                "data_date": model.data_date,
                "rows": result.rows,
                result.metric: model.metrics[result.metric],
                **dict(zip(("low", "high"), model.interval or (None, None), strict=True)),
                "gain": model.gain,
                **dict(zip(("gain_low", "gain_high"), model.gain_interval or (None, None), strict=True)),
                **model.metrics,
                **model.settings,
            }
            for model in result.models
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    def rollout(self, percent: int, version: int | None = None, *, reason: str = "") -> str:
        """Give a published release to that share of devices, like `nighttrain rollout`. Return what now holds."""
        return roll_out(self.spec, self._store(), percent, version, user_name(), reason)

    def rollback(self, to: int | None = None, *, reason: str = "") -> str:
        """Make an earlier release current, like `nighttrain rollback`. Return what now holds."""
        return rollback(self.spec, self._store(), to, user_name(), reason)

    def status(self) -> dict[str, Any]:
        """Return the pipeline's entry of `nighttrain status --json`."""
        return read_status(self._store(), self.spec.name).to_json()

    def _spec_with(self, settings: Mapping[str, Any], store: Store) -> tuple[Spec, dict[str, Any]]:
        """Return the spec with these settings, and the settings as plain values. Frames and functions are saved."""
        overrides, given = split_objects(settings)
        spec = changed(self.spec, overrides)
        kept = {
            key: value
            for key, value in self._objects.items()
            if key not in overrides and key.partition(".")[0] not in overrides
        }
        saved = save_objects(kept | given, store, spec.file.parent)
        return changed(spec, saved), overrides | {key: saved[key] for key in given}

    def _store(self) -> Store:
        return store_of(self.spec, self._location)
