"""Filling in the HTML templates."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from nighttrain.evaluation.sentences import number

OUTCOME_COLOURS = {"pushed": "#059669", "rejected": "#d97706", "withdrawn": "#dc2626"}
OTHER_COLOUR = "#6b7280"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nighttrain.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = _shown
    return environment


def _shown(value: object, digits: int = 4) -> object:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,}" if isinstance(value, int) else number(value, digits) if isinstance(value, float) else value
