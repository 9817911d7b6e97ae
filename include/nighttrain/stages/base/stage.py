"""The description of a stage. It holds all that the fronts need to know without importing the stage itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, get_type_hints

from nighttrain.spec import Spec


@dataclass(frozen=True)
class Stage:
    name: str
    """The name in results and in `--until`. It is also the id of the stage's Airflow task."""
    module: str | None = None
    """The module of `nighttrain.stages` that has the stage's `run` function. The default is the stage's name."""
    when: Callable[[Spec], object] | None = None
    """An optional stage is part of a pipeline only if this function returns something true for its spec."""
    beside: bool = False
    """A side stage starts when the stage before it has passed, and only the report waits for it. It cannot end the
    run, and it still runs when a later stage does."""
    last: bool = False
    """Such a side stage starts when the other stages have ended, whatever their outcome."""
    sections: tuple[str, ...] = ()
    """The sections of the spec that a release's lineage takes from this stage, as they were when it ran."""
    user_functions: Callable[[Spec], Mapping[str, str]] | None = None
    """This function lists the user's functions that the stage calls, so that the lineage can record their code."""
    folders: tuple[str, ...] = ()
    """The folders of the store that the stage writes to. `prune` cleans them, except while a run is in this stage."""
    needs_tensorflow: bool = False
    """Airflow sends such a stage to the workers that `airflow.tensorflow` names."""
    preload: str | None = None
    """A module that the TensorFlow worker can import for this stage while earlier stages are still running."""
    builds_ahead: Callable[[Spec], bool] = lambda spec: False
    """Whether the stage only builds a cached artifact, so that an earlier Airflow task may do that for it."""
    output: Literal["model", "artifact"] = "artifact"
    """What Kubeflow shows the stage's output as."""
    has_scores: bool = False
    """Kubeflow shows the scores of such a stage as metrics."""

    @property
    def function(self) -> Callable[..., Any]:
        """The stage's `run`. It is imported only now, because parsing a DAG and `--help` must stay quick."""
        return import_module(f"nighttrain.stages.{self.module or self.name}").run

    @property
    def result_type(self) -> Any:
        """The subclass of `StageResult` that `run` is annotated to return."""
        return get_type_hints(self.function)["return"]
