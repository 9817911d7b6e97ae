"""The schema as YAML that a person can read, edit, commit and name in `validate.schema`."""

import json
from collections.abc import Iterator
from typing import Self

from pydantic import field_validator, model_validator

from nighttrain.errors import SpecError, listing, quote, suggestion
from nighttrain.features.registry import COLUMN_TYPES, type_of
from nighttrain.features.schema import NO_LABEL, Column, Schema
from nighttrain.features.statistics import ColumnStatistics
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.spec import Spec
from nighttrain.spec.load import validated
from nighttrain.spec.section import Keyword, Section, Several, Text
from nighttrain.spec.yaml_file import YamlFile
from nighttrain.validation.findings import Finding

SCHEMA_FILE = "schema.yaml"

_PREAMBLE = """\
# The columns that a run expects. To enforce them in every run, commit this file and name it in validate.schema.
# A column may also have bounds, as in {type: number, min: 0, max: 120} or {type: category, values: [a, b]}.
"""


class Rule(Section):
    type: Keyword[Text]
    min: float | None = None
    max: float | None = None
    values: Several[Text] | None = None

    @field_validator("type")
    @classmethod
    def _known_type(cls, name: str) -> str:
        if name not in COLUMN_TYPES:
            raise ValueError(
                f"expected one of {listing(COLUMN_TYPES)}, got {quote(name)}.{suggestion(name, COLUMN_TYPES)}"
            )
        return name

    @model_validator(mode="after")
    def _suits_the_type(self) -> Self:
        kind, bounds = COLUMN_TYPES[self.type], self.model_fields_set & {"min", "max"}
        if bounds and not kind.is_numeric:
            raise ValueError(f"{min(bounds)} is for the type number, and this column is a {self.type}.")
        if "values" in self.model_fields_set and not kind.has_classes:
            raise ValueError(f"values is for the type category, and this column is a {self.type}.")
        return self


class ReviewedSchema(Section):
    label: Text | None = None
    columns: dict[Text, Rule]

    @field_validator("columns", mode="before")
    @classmethod
    def _plain_types(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: {"type": rule} if isinstance(rule, str) else rule for name, rule in given.items()}

    @model_validator(mode="after")
    def _lists_its_label(self) -> Self:
        if self.label and self.label not in self.columns:
            raise ValueError(f"the label {quote(self.label)} is not among the columns. Add it.")
        return self

    @property
    def classes(self) -> tuple[str, ...]:
        """Return the values that the schema lists for the label."""
        return (self.columns[self.label].values or ()) if self.label else ()

    def as_schema(self) -> Schema:
        columns = {name: Column(name=name, type=rule.type) for name, rule in self.columns.items()}
        return Schema(label=columns.pop(self.label) if self.label else NO_LABEL, features=tuple(columns.values()))

    def violations(self, examples: ExamplesSummary, file: str) -> Iterator[Finding]:
        statistics = examples.overall.columns
        for name, rule in self.columns.items():
            column = examples.columns.column(name)
            if column is None:
                problems = ["the data does not have it, or data.drop or data.id names it"]
            elif column.type != rule.type:
                problems = [f"it should be a {rule.type}, and the spec makes it a {column.type}"]
            else:
                problems = list(_out_of_bounds(rule, statistics.get(column.name, ColumnStatistics())))
            for problem in problems:
                message = f"{file}, column {quote(name)}: {problem}. Correct the data or the schema."
                yield Finding(kind="broken", message=message)


def load_reviewed(spec: Spec) -> ReviewedSchema | None:
    if not spec.validation.schema_file:
        return None
    path = spec.resolve(spec.validation.schema_file)
    file = YamlFile.read(path, "schema")
    if not isinstance(file.content, dict):
        raise SpecError(
            f"{path}: expected a schema with the keys label and columns, like the {SCHEMA_FILE} of a release."
        )
    return validated(ReviewedSchema, file)


def schema_yaml(examples: ExamplesSummary) -> str:
    schema, statistics = examples.columns, examples.overall.columns
    lines = [f"label: {_scalar(schema.label.name)}"] if schema.labelled else []
    lines.append("columns:")
    for column in schema.columns:
        if column in schema.carried:
            continue
        seen = statistics.get(column.name, ColumnStatistics())
        notes = [f"{seen.missing_share:.1%} missing"] if seen.missing else []
        if seen.count and (summary := type_of(column).summary(seen)):
            notes.insert(0, summary)
        comment = f"  # {'; '.join(notes)}" if notes else ""
        lines.append(f"  {_scalar(column.name)}: {{type: {column.type}}}{comment}")
    return _PREAMBLE + "\n".join(lines) + "\n"


def _scalar(text: str) -> str:
    return text if text.isidentifier() and text.lower() != "null" else json.dumps(text, ensure_ascii=False)


def _out_of_bounds(rule: Rule, seen: ColumnStatistics) -> Iterator[str]:
    def beyond(value: float, bound: float) -> bool:
        return value > bound + 1e-7 * abs(bound)  # Records hold fractions as float32.

    if seen.count and rule.min is not None and beyond(-seen.minimum, -rule.min):
        yield f"expected at least {rule.min:g}, got {seen.minimum:g}"
    if seen.count and rule.max is not None and beyond(seen.maximum, rule.max):
        yield f"expected at most {rule.max:g}, got {seen.maximum:g}"
    if rule.values is not None and (others := [value for value in seen.categories if value not in rule.values]):
        yield f"expected one of {listing(rule.values)}, got {listing(others, 5)}"
