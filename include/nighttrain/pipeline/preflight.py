"""The checks that can be made before any work is done."""

import logging
import os
import secrets
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np

from nighttrain.errors import SpecError, counted, listing, quote, suggestion
from nighttrain.features.image import IMAGE, has_images
from nighttrain.features.image.traits import HEIGHT, WIDTH, inspect_images
from nighttrain.ingest.inference.schema import Plan
from nighttrain.ingest.ingestion import Ingestion
from nighttrain.ingest.settings import IngestSettings
from nighttrain.models.defaults.image import default_size
from nighttrain.releases.history import History
from nighttrain.releases.publishing import site_of
from nighttrain.releases.publishing.site import check_site
from nighttrain.spec import Spec
from nighttrain.spec.dates import window
from nighttrain.spec.load import changed
from nighttrain.spec.sections.cloud import OLD_GPUS
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.stages.ingest import expectations
from nighttrain.stages.registry import REPORT_STAGE, stages_of
from nighttrain.store import Store, in_bucket, open_folder
from nighttrain.tasks.base.planner import grown_classes
from nighttrain.tasks.registry import parts_for
from nighttrain.user_code import all_functions, check_signatures, source_files
from nighttrain.validation.schema_file import load_reviewed
from nighttrain.vertex import service
from nighttrain.vertex.registry import Registry

log = logging.getLogger(__name__)

_IMAGES_LOOKED_AT = 20
_COMPOSER_DATA = "/home/airflow/gcs/data"
"""The folder that Cloud Composer keeps in the environment's bucket."""


def check_setup(spec: Spec, store: Store) -> None:
    """Check the steps, the schema and the code that the spec names, and that the store suits the spec."""
    stages_of(spec)
    registry = spec.push.vertex_registry
    needs = {
        "train.vertex": spec.train.vertex,
        "push.vertex_registry.serving_image": registry and registry.serving_image,
    }
    for key, value in needs.items():
        if value and not in_bucket(store.uri()):
            raise SpecError(
                f"{spec.file.name}: {key} needs a store that Vertex AI can reach, and {store.uri()} is on this "
                "machine. Set --store or NIGHTTRAIN_STORE to gs://BUCKET/FOLDER."
            )
    if spec.train.vertex and spec.train.vertex.accelerator_type in OLD_GPUS:
        log.warning(
            "The cuDNN that Dockerfile.train installs has no code for %s. Unless your image has an older one, choose "
            "NVIDIA_TESLA_T4 or NVIDIA_L4.",
            spec.train.vertex.accelerator_type,
        )
    check_shared_outputs(spec)
    if site := site_of(spec, store):
        check_site(store, spec.name, site)
    load_reviewed(spec)
    source_files(spec.file, all_functions(spec))
    check_signatures(spec)


def check_shared_store(store: Store) -> None:
    """Refuse a store on a disk where Airflow's workers are known to share none."""
    if _on_composer() and not in_bucket(store.uri()):
        raise SpecError(
            f"The store, {store.uri()}, is on a disk, and Cloud Composer's workers share none that can hold it. Set "
            "the environment variable NIGHTTRAIN_STORE to gs://BUCKET/FOLDER."
        )


def check_shared_outputs(spec: Spec) -> None:
    """Refuse an output that would stay on the disk of one of Cloud Composer's workers."""
    for key, path in outputs_of(spec).items() if _on_composer() else ():
        if not (in_bucket(path) or Path(path).is_relative_to(_COMPOSER_DATA)):
            raise SpecError(
                f"{spec.file.name}: {key} is {path}, on the disk of one of Cloud Composer's workers, where it would "
                "be lost. Give a gs:// path."
            )


def _on_composer() -> bool:
    return "COMPOSER_ENVIRONMENT" in os.environ


def outputs_of(spec: Spec) -> dict[str, str]:
    """Return the places outside the store that a run writes to, by their keys."""
    paths = {
        "push.serving_dir": spec.push.serving_dir,
        "push.publish.to": spec.push.publish and spec.push.publish.to,
        "score.output": spec.score and spec.score.output,
    }
    return {key: spec.locate(path) for key, path in paths.items() if path}


def check_stage(spec: Spec, until: str | None) -> None:
    names = [stage.name for stage in stages_of(spec)]
    ends = [*names[: names.index("push") + 1], REPORT_STAGE]
    if until and until not in ends:
        raise SpecError(f"--until expects one of {listing(ends, 50)}, got {quote(until)}.{suggestion(until, ends)}")


def check_data(spec: Spec, store: Store, day: date) -> Plan:
    """Look at the data as ingest would, and store nothing."""
    plan, _ = Ingestion(
        IngestSettings.of(spec, store.access),
        window(spec, day),
        expectations(spec, History.read(store).baseline(day)),
        None,
    ).plan()
    for warning in plan.warnings:
        log.warning("%s", warning)
    return plan


def check_model(spec: Spec, store: Store, day: date, plan: Plan) -> None:
    """Raise the errors that training would raise, as far as they can be told from the plan of the data."""
    planner, baseline = parts_for(spec.task, plan.schema).planner, History.read(store).baseline(day)
    classes = grown_classes(spec, baseline.manifest.model.signature.task if baseline else None, plan.classes)
    if has_images(plan.schema) and not spec.data.image_size and not TASK_KEYS[spec.task].needs_images:
        size = baseline.manifest.model.signature.image_shape[:2] if baseline else ()
        spec = changed(spec, {"data.image_size": size or _likely_image_size(plan)})
    planner.check(spec, plan.schema, classes)


def _likely_image_size(plan: Plan) -> tuple[int, ...]:
    """The default network depends on the size of the images, which the first few tell well enough."""
    traits, problems = inspect_images(next(plan.profiled[0][0].batches()).column(IMAGE)[:_IMAGES_LOOKED_AT])
    sides = np.delete(np.column_stack([traits[HEIGHT], traits[WIDTH]]), list(problems), axis=0)
    return default_size(*np.median(sides, axis=0)) if len(sides) else default_size(0, 0)


def probe(place: Store) -> None:
    """Write, read and delete an object."""
    folder = f".check-{secrets.token_hex(4)}"
    place.create(f"{folder}/probe", b"probe")
    place.replace(f"{folder}/probe", b"again")
    place.read(f"{folder}/probe")
    place.delete(folder)


def check_cloud(spec: Spec, store: Store) -> Iterator[str]:
    """Try each request to Google Cloud that a run will make and that is free. Yield a sentence for each."""
    outputs = outputs_of(spec)
    if scores := outputs.get("score.output"):
        outputs["score.output"] = scores.partition("{date")[0].rpartition("/")[0]
    for place in (store, *(open_folder(folder, store.access) for folder in outputs.values())):
        if in_bucket(place.uri()):
            probe(place)
            yield f"{place.uri()} can be written, read, listed and deleted from."
    if vertex := spec.train.vertex:
        parent = f"projects/{vertex.project}/locations/{vertex.region}"
        with service.asking(f"list the Vertex AI jobs of {parent}"):
            service.client("Job", vertex.region, store.access).list_custom_jobs(
                {"parent": parent, "page_size": 1}, **service.repeatable()
            )
        yield f"The jobs of {parent} can be listed. The image, the quota and the job's own account are not checked."
    if spec.push.vertex_registry:
        registry = Registry.of(spec, store.access)
        with service.asking(f"list the versions of {registry.name}"):
            yield f"The model {registry.name} has {counted(len(registry.versions()), 'version')}."
