"""The spec's `push` section."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from nighttrain.errors import listing, quote
from nighttrain.spec.section import FunctionName, Section, Several, Text, switched
from nighttrain.spec.sections.cloud import Location, RegistrySettings

APPROVAL_DAYS = 3
"""A request for approval that has had no answer for this many days counts as refused."""


class OwnStep(Section):
    function: FunctionName
    """The function to call, as `module:function`. It must be decorated with `@nighttrain.step`."""
    name: Text
    """The name of the step and of its Airflow task. The default is the function's name."""
    arguments: dict[Text, Any] = Field(default_factory=dict, alias="with")
    """The function's arguments, by name. `{from: NAME}` passes the result of an earlier step."""

    @property
    def fed_by(self) -> dict[str, str]:
        """The earlier step that each argument of the form {from: NAME} comes from."""
        return {
            name: str(value["from"])
            for name, value in self.arguments.items()
            if isinstance(value, dict) and set(value) == {"from"}
        }

    @model_validator(mode="before")
    @classmethod
    def _named_for_its_function(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = {"function": given}
        if not isinstance(given, dict):
            return given
        function_name = str(given.get("function")).rpartition(":")[2]
        return {"name": function_name} | given

    @field_validator("name")
    @classmethod
    def _own_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,50}", name):
            raise ValueError(f"expected up to 50 letters, digits, _ and -, got {quote(name)}.")
        return name


class Publish(Section):
    to: Location
    """The folder or `gs://` path of the static site from which apps update. Each pipeline needs its own."""
    rollout: Several[Annotated[int, Field(ge=1, le=100)]] = (100,)
    """The percentages of devices that get a new release, one for each data date, as in `[10, 50, 100]`."""
    try_page: bool = False
    """Whether the site gets `try.html`, on which to try its releases. It needs `web` in `export.platforms`."""
    litert_js: Text = "node_modules"
    """The URL of the folder that holds LiteRT.js's `@litertjs` packages. It may be relative to that page."""

    @field_validator("rollout")
    @classmethod
    def _rises_to_all(cls, steps: tuple[int, ...]) -> tuple[int, ...]:
        if list(steps) != sorted(set(steps)) or steps[-1:] != (100,):
            raise ValueError(f"expected rising percentages that end in 100, such as [10, 50, 100], got {list(steps)}.")
        return steps

    @model_validator(mode="before")
    @classmethod
    def _plain_location(cls, given: Any) -> Any:
        return {"to": given} if isinstance(given, str) else given


class Push(Section):
    approval: bool = False
    """A person must approve each release."""
    serving_dir: Location | None = None
    """A folder or `gs://` for TensorFlow Serving to watch."""
    vertex_registry: RegistrySettings | None = None
    """Add each release to the Vertex AI Model Registry. `true` takes all defaults."""
    publish: Publish | None = None
    """Publish the releases as a static site, from which apps update themselves."""
    checks: Several[OwnStep] = ()
    """Your own steps that run before the push. Each is `module:function`, or a mapping with the keys below."""
    actions: Several[OwnStep] = ()
    """Your own steps that run after the push. They are written like `push.checks`."""

    @property
    def steps(self) -> tuple[OwnStep, ...]:
        return (*self.checks, *self.actions)

    @field_validator("vertex_registry", mode="before")
    @classmethod
    def _switch(cls, given: object) -> object:
        return switched(given)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        earlier: list[str] = []
        for step in self.steps:
            if step.name in earlier:
                raise ValueError(f"two steps are named {quote(step.name)}. Give one of them a name of its own.")
            if unknown := [name for name in step.fed_by.values() if name not in earlier]:
                raise ValueError(
                    f"{step.name} takes a value from {quote(unknown[0])}, "
                    f"and the steps before it are {listing(earlier) or 'none'}."
                )
            earlier.append(step.name)
        return self
