"""From a spec to a pipeline file for Kubeflow Pipelines and Vertex AI Pipelines.

kfp copies the source of each component's function into the file, so each function imports what it needs itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kfp import compiler, dsl
from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from nighttrain.remote.bundle import Bundle
from nighttrain.spec import Spec
from nighttrain.stages.base.stage import Stage
from nighttrain.stages.registry import REPORT_STAGE, stages_of
from nighttrain.vertex.request import as_label


def ingest(bundle: str, store: str, data_date: str, force: bool, output: Output[Dataset]) -> None:
    from nighttrain.remote.component import run_component

    run_component("ingest", bundle, store, output, day=data_date, force=force)


def artifact(stage: str, bundle: str, store: str, after: Input[Artifact], output: Output[Artifact]) -> None:
    from nighttrain.remote.component import run_component

    run_component(stage, bundle, store, output, after=after)


def model(stage: str, bundle: str, store: str, after: Input[Artifact], output: Output[Model]) -> None:
    from nighttrain.remote.component import run_component

    run_component(stage, bundle, store, output, after=after)


def artifact_with_scores(
    stage: str, bundle: str, store: str, after: Input[Artifact], output: Output[Artifact], metrics: Output[Metrics]
) -> None:
    from nighttrain.remote.component import run_component

    run_component(stage, bundle, store, output, after=after, metrics=metrics)


def model_with_scores(
    stage: str, bundle: str, store: str, after: Input[Artifact], output: Output[Model], metrics: Output[Metrics]
) -> None:
    from nighttrain.remote.component import run_component

    run_component(stage, bundle, store, output, after=after, metrics=metrics)


def report(bundle: str, store: str, after: Input[Artifact], page: Output[HTML]) -> str:
    from nighttrain.remote.component import run_component

    return run_component("report", bundle, store, page, after=after).outcome


def _function_for(stage: Stage) -> Callable[..., Any]:
    """Choose by the stage's outputs, which Kubeflow reads from the function's annotations."""
    if stage.has_scores:
        return model_with_scores if stage.output == "model" else artifact_with_scores
    return model if stage.output == "model" else artifact


@dataclass(frozen=True)
class Resources:
    """What the components ask the cluster for. Only those that train get the GPUs."""

    memory: str | None = None
    cpus: int | None = None
    gpu_type: str | None = None
    gpus: int = 1

    def apply(self, task: Any, trains: bool) -> None:
        if self.memory:
            task.set_memory_request(self.memory).set_memory_limit(self.memory)
        if self.cpus:
            task.set_cpu_request(str(self.cpus)).set_cpu_limit(str(self.cpus))
        if self.gpu_type and trains:
            task.set_accelerator_type(self.gpu_type).set_accelerator_limit(self.gpus)


def compile_pipeline(spec: Spec, image: str, location: str, path: Path, resources: Resources) -> None:
    bundle = Bundle.of(spec).packed()
    first, *others = stages_of(spec)

    def task(name: str, function: Callable[..., Any], /, **arguments: Any) -> Any:
        component = dsl.component(function, base_image=image, install_kfp_package=False)
        component.name = component.component_spec.name = _plain(name)
        # Kubeflow would reuse a stage by its arguments, which stay the same while the data changes.
        made = component(bundle=bundle, **arguments).set_display_name(name).set_caching_options(False)
        resources.apply(made, trains=name in ("tune", "train") and not spec.train.vertex)
        return made

    @dsl.pipeline(name=_plain(spec.name), description=f"Retrains a {spec.task} model with Nighttrain.")
    def pipeline(data_date: str = "", force: bool = False, store: str = location) -> str:
        """
        Args:
            data_date: The last day of data to read, as 2024-03-01. The default is yesterday.
            force: Turn differences from the baseline into warnings.
            store: Where artifacts, runs and releases live. All components must be able to reach it.
        """
        last = task(first.name, ingest, store=store, data_date=data_date, force=force)
        side_tasks = []
        for stage in others:
            made = task(stage.name, _function_for(stage), stage=stage.name, store=store, after=last.outputs["output"])
            if stage.beside and not stage.last:
                side_tasks.append(made)
            else:
                last = made
        ending = task(REPORT_STAGE, report, store=store, after=last.outputs["output"]).after(*side_tasks)
        return ending.outputs["Output"]

    compiler.Compiler().compile(pipeline, str(path))


def _plain(name: str) -> str:
    return as_label(name).replace("_", "-").strip("-") or "step"
