"""Choosing the columns that the model learns from. An app supplies them, so they change only when a person asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from nighttrain.errors import DataError, counted, listing, quote, suggestion
from nighttrain.features.image import IMAGE
from nighttrain.features.schema import Column, Schema, fold
from nighttrain.ingest.inference.nested_columns import added_columns, nesting_warnings, other_reading
from nighttrain.ingest.inference.profiling import ProfiledSources
from nighttrain.ingest.readers.nesting import Nesting
from nighttrain.ingest.settings import IngestSettings


@dataclass(frozen=True)
class Expected:
    """What is known of the columns before any data is read."""

    label_type: str
    reviewed: Schema | None = None
    baseline: Schema | None = None
    """Its features are the columns that the baseline uses, and it carries those that the baseline takes and ignores."""
    classes: Sequence[str] = ()
    takes_new_columns: bool = True
    """This is false once there is a release whose inputs Nighttrain chose."""
    is_table: bool = False
    """Whether the baseline sees only ordinary columns, and no images or sounds."""
    keeps_declared_splits: bool = True
    raw_columns: Sequence[Column] = ()
    """The columns that `data.prepare` was given for the baseline."""

    def applied_to(self, settings: IngestSettings) -> IngestSettings:
        """Return the settings with which the readers go on giving the columns that the baseline takes."""
        if self.baseline is None:
            return settings.for_model()
        return settings.for_model([column.name for column in self.inputs], self.baseline.by_position or ())

    @property
    def names(self) -> list[str]:
        return [column.name for schema in (self.reviewed, self.baseline) if schema for column in schema.columns]

    @property
    def inputs(self) -> Sequence[Column]:
        """The columns that an app gives to the baseline."""
        return (*self.baseline.features, *self.baseline.carried) if self.baseline else ()


@dataclass
class FeatureChoice:
    """All methods take and return folded names."""

    settings: IngestSettings
    profiled: ProfiledSources
    expected: Expected
    names: Mapping[str, str]
    """The columns of the data, from the folded name to the one that is shown."""
    nesting: Nesting
    warnings: list[str] = field(default_factory=list)

    def choose(self, candidates: Sequence[str], bulky: str | None) -> list[str]:
        """Return the features among the columns that are neither dropped, nor the label, the id or the split key.

        `bulky` is the column of images, sounds or windows, if there is one.
        """
        candidates = self._without_other_readings(candidates)
        if bulky:
            candidates = self._beside(bulky, candidates)
        if self.expected.reviewed:
            candidates = self._listed_in(self.expected.reviewed, candidates)
        elif not (bulky or self.expected.takes_new_columns):
            candidates = self._known_or_added(candidates)
        for name in self.settings.data.add:
            if fold(name) not in {*self.names, *self.nesting.parents}:
                hint = suggestion(name, self.names.values())
                self.warnings.append(f"data.add names {quote(name)}, which the data does not have.{hint}")
        return self._in_every_source(candidates)

    def no_longer_used(self, features: Sequence[str]) -> list[Column]:
        """Return the baseline's inputs that the model will take and ignore.

        A column that has only vanished from the data is not among them. That is a change for validation to report.
        """
        baseline = self.expected.baseline
        if baseline is None:
            return []
        on_purpose = {*self.names, *map(fold, self.settings.data.drop), *(fold(c.name) for c in baseline.carried)}
        unused = on_purpose - {*features, fold(baseline.label.name)}
        return [column for column in self.expected.inputs if fold(column.name) in unused]

    def require_everywhere(self, name: str) -> None:
        lacking = self._sources_without(name)
        if not lacking:
            return
        having = next(source.name for source, profile in self.profiled if profile.evidence(name) is not None)
        others = f" (and {counted(len(lacking) - 1, 'other file')})" if len(lacking) > 1 else ""
        raise DataError(
            f"{lacking[-1]}{others}: expected the column {quote(self.names[name])}, as in {having}, and it is missing. "
            "Correct the file or, to train without that column, add it to data.drop."
        )

    @cached_property
    def _added(self) -> set[str]:
        inputs = {fold(column.name) for column in self.expected.inputs}
        known_in_advance = self.settings.forecast.known if self.settings.forecast else ()
        return added_columns((*self.settings.data.add, *known_in_advance), self.names, inputs, self.nesting)

    def _without_other_readings(self, candidates: Sequence[str]) -> list[str]:
        """Keep one reading of each nested value, and leave out the empty column under the value's own name."""
        known = {*map(fold, self.expected.names), *self._added}
        if self.expected.baseline:  # An input that the model ignores does not say which reading it uses.
            known -= {fold(column.name) for column in self.expected.baseline.carried}
        in_question = self.nesting.model_copy(
            update={"by_key": {name: keys for name, keys in self.nesting.by_key.items() if keys & set(candidates)}}
        )
        left_out = other_reading(known, in_question, self.warnings)
        self.warnings += nesting_warnings(self.nesting, set(candidates) - left_out)
        for name in self.nesting.parents - set(map(fold, self.expected.names)):
            if not any((seen := profile.evidence(name)) and seen.present for _, profile in self.profiled):
                left_out.add(name)
        return [name for name in candidates if name not in left_out]

    def _beside(self, bulky: str, candidates: Sequence[str]) -> list[str]:
        """A model of images sees other columns only if the spec asks for them, and one of signals never does."""
        wanted = {bulky, *map(fold, self.settings.data.with_image)}
        mentioned = wanted | set(map(fold, self.settings.sliced_columns))
        if unused := [self.names[name] for name in candidates if name not in mentioned]:
            to_use_it = "in data.with_image to use it, or " if bulky == IMAGE else ""
            self.warnings.append(
                f"The model does not see {listing(unused)} beside the {bulky}. Name each {to_use_it}in data.drop to "
                "leave it out."
            )
        return [bulky, *(name for name in candidates if name in wanted - {bulky})]

    def _listed_in(self, reviewed: Schema, candidates: Sequence[str]) -> list[str]:
        if unlisted := [self.names[name] for name in candidates if not reviewed.column(name)]:
            self.warnings.append(f"Not used, since validate.schema does not list them: {listing(unlisted)}.")
        return [name for name in candidates if reviewed.column(name)]

    def _known_or_added(self, candidates: Sequence[str]) -> list[str]:
        known = {fold(column.name) for column in self.expected.inputs}
        if known.isdisjoint(self.names):  # This is another table altogether, which validation will report.
            return list(candidates)
        wanted = known | self._added
        if new := [self.names[name] for name in candidates if name not in wanted]:
            self.warnings.append(
                f"The current release does not have {listing(new)}, so the model does not use "
                f"{'it' if len(new) == 1 else 'them'}. To take up a column, name it in data.add. That begins a new "
                "contract, and the app must then supply it. To end this warning, name it in data.drop."
            )
        return [name for name in candidates if name in wanted]

    def _in_every_source(self, candidates: Sequence[str]) -> list[str]:
        known = {*map(fold, self.expected.names), *self._added}
        kept = []
        for name in candidates:
            if self.expected.names and name not in known and self._sources_without(name):
                shown = quote(self.names[name])
                self.warnings.append(f"The new column {shown} is not used until every partition has it.")
            else:
                self.require_everywhere(name)
                kept.append(name)
        return kept

    def _sources_without(self, name: str) -> list[str]:
        """Return the names of the sources that should have the column and do not."""
        profiled = self.profiled
        # A column that was taken up at some point cannot be in the days before it first appeared.
        is_expected = self.expected.baseline and self.settings.data.dated and name in map(fold, self.expected.names)
        if name in self._added or is_expected:
            first = next(index for index, (_, profile) in enumerate(profiled) if profile.evidence(name))
            profiled = profiled[first:]
        # A key of JSON or of a map that some rows leave out may be left out by all the rows of a day.
        optional = any((seen := profile.evidence(name)) and seen.present < profile.rows for _, profile in profiled)
        in_a_map = self.nesting.may_lack(name)
        return [
            source.name
            for source, profile in profiled
            if not (profile.evidence(name) or source.may_lack_columns or (optional and (source.sparse or in_a_map)))
        ]
