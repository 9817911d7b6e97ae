"""A source that a run has selected."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from nighttrain.ingest.inference.profiling import DayFilter
from nighttrain.ingest.readers import Source
from nighttrain.ingest.sources.snapshot import Snapshot
from nighttrain.ingest.splits import SplitName


@dataclass(frozen=True)
class SelectedSource:
    """A source of the run, with what is known about it so far."""

    source: Source
    snapshot: Snapshot
    day: date | None = None
    """The day of all its rows, if the path gives one."""
    split: SplitName | None = None
    """The split of all its rows, if the file's name or folder gives one."""
    is_test_source: bool = False
    days: Sequence[date] = ()
    """The days of the window on which it has rows."""
    day_filter: DayFilter | None = None
    excused_undated_rows: int = 0
    """The number of rows without a date, if they are a small share of the source's whole history.

    They do not count against `data.max_skipped`, because they would be a much larger share of one window.
    """
    wrapper_digest: str = ""
    """A digest of what changes the rows after they are read: the code of `data.prepare`, or the cutting of windows."""
    rows_in_window: int = 0
    """This is known only for a single file with a day filter."""
    members: Sequence["SelectedSource"] = ()
    """The single files, if this source is a group of small files."""

    @property
    def digest(self) -> str:
        return self.snapshot.digest
