"""Nighttrain from Python."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from nighttrain.spec.dates import data_date
from nighttrain.spec.load import changed, load_spec, restore_spec
from nighttrain.store import Store, store_location

if TYPE_CHECKING:
    import pandas as pd


class Pipeline:
    """A spec and its store.

    Example::

        pipeline = Pipeline({"name": "churn", "task": "classification", "data": {"source": "a.csv", "label": "left"}})
        pipeline.run()
        pipeline.release().predict(new_customers)

    :param spec: The path of a spec, or a dictionary of its keys, in which relative paths start at the working folder.
    :param store: A folder or `gs://` path. The default is `NIGHTTRAIN_STORE`, or else `./.nighttrain`.
    """

    def __init__(self, spec: str | Path | Mapping[str, Any], *, store: str | Path | None = None) -> None:
        self.spec = restore_spec(spec, Path("the spec").absolute()) if isinstance(spec, Mapping) else load_spec(spec)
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
    ) -> Result:
        """Run the pipeline once, like `nighttrain run`. A rejection is returned as a result, and an error is raised."""
        spec, store = changed(self.spec, set or {}), self._store()
        day = data_date(spec, date.date() if isinstance(date, datetime.datetime) else date)
        check_stage(spec, until)
        check_setup(spec, store)
        run = Run.start(spec.name, store, day, overrides=set, forced_by=user_name() if force else None, until=until)
        try:
            run.execute_all(spec)
            if approve:
                approve_run(run, spec, user_name())
        finally:
            run.cancel_jobs()
            result = run.report()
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

    def rollout(self, percent: int, version: int | None = None, *, reason: str = "") -> str:
        """Give a published release to that share of devices, like `nighttrain rollout`. Return what now holds."""
        return roll_out(self.spec, self._store(), percent, version, user_name(), reason)

    def rollback(self, to: int | None = None, *, reason: str = "") -> str:
        """Make an earlier release current, like `nighttrain rollback`. Return what now holds."""
        return rollback(self.spec, self._store(), to, user_name(), reason)

    def status(self) -> dict[str, Any]:
        """Return the pipeline's entry of `nighttrain status --json`."""
        return read_status(self._store(), self.spec.name).to_json()

    def _store(self) -> Store:
        return store_of(self.spec, self._location)
