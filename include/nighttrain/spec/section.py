"""What the sections of a spec have in common."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, StringConstraints, model_validator

from nighttrain.errors import quote

T = TypeVar("T")


def _without_nul(text: str) -> str:
    """Refuse the NUL character, which no path, name or command line can hold."""
    if "\0" in text:
        raise ValueError(f"expected text without the character \\0, got {quote(text)}. Write a path in single quotes.")
    return text


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_without_nul)]
Several = Annotated[tuple[T, ...], BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])]
Keyword = Annotated[T, BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)]


def _function_name(name: str) -> str:
    if not FUNCTION_NAME.fullmatch(name):
        raise ValueError(f'expected a module and a function, such as "my_models:build", got {quote(name)}.')
    return name


FUNCTION_NAME = re.compile(r"\w+(\.\w+)*:\w+")
FunctionName = Annotated[Text, AfterValidator(_function_name)]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        """`train:` with nothing under it is the same as no `train:` at all."""
        if not isinstance(given, dict):
            return given
        known = {field.alias or name for name, field in cls.model_fields.items()} - {"schedule"}
        return {key: value for key, value in given.items() if value is not None or key not in known}


def dotted(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested settings into one mapping, with keys such as `train.epochs`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, dict) and value else {prefix + name: value}
    return flat


def switched(given: object) -> object:
    """Let `true` stand for an optional section with all its defaults, and `false` for none."""
    return {"true": {}, "false": None}.get(str(given).lower(), given)
