"""Filling in the HTML templates."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nighttrain.errors import counted
from nighttrain.evaluation.sentences import number

OUTCOME_COLOURS = {"pushed": "#059669", "rejected": "#d97706", "withdrawn": "#dc2626"}
OTHER_COLOUR = "#6b7280"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def call_macro(template: str, macro: str, *arguments: object) -> Markup:
    return getattr(_environment().get_template(template).module, macro)(*arguments)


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
    environment.filters["signed"] = _signed
    environment.globals["counted"] = counted
    return environment


def _signed(value: float) -> str:
    sign = "+" if value > 0 else "\N{MINUS SIGN}" if value < 0 else ""
    return sign + number(abs(value), 2)


def _shown(value: object, digits: int = 4) -> object:
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,}" if isinstance(value, int) else number(value, digits) if isinstance(value, float) else value
