"""The `kubeflow` command, which compiles a spec into a Kubeflow pipeline."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Overrides, SpecPath, StoreOption, open_pipeline
from nighttrain.errors import SpecError
from nighttrain.store import in_bucket, store_location


def kubeflow(
    spec_path: SpecPath,
    image: Annotated[
        str, typer.Option("--image", metavar="IMAGE", help="The container image to run, built from Dockerfile.train.")
    ],
    output: Annotated[Path, typer.Option(metavar="FILE.yaml", help="Where to write the pipeline.")],
    memory: Annotated[
        int | None, typer.Option(min=1, metavar="GB", help="The memory of each component. Default: the cluster's.")
    ] = None,
    cpus: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The CPUs of each component. Default: the cluster's.")
    ] = None,
    gpu_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="The GPU for training, as nvidia.com/gpu or NVIDIA_TESLA_T4.")
    ] = None,
    gpus: Annotated[int, typer.Option(min=1, metavar="N", help="How many GPUs of that type.")] = 1,
    overrides: Overrides = None,
    store_path: StoreOption = None,
) -> None:
    """Compile a spec, with its own code, into a pipeline for Kubeflow Pipelines or Vertex AI Pipelines."""
    spec, store = open_pipeline(spec_path, store_path, overrides)
    if find_spec("kfp") is None:
        raise SpecError(
            'kfp is not installed. Install Nighttrain with its extra "kubeflow", or add that now: '
            'pip install "kfp>=2.14,<3"'
        )
    if output.suffix != ".yaml" or output.resolve() == spec_path.resolve() or not output.absolute().parent.is_dir():
        raise SpecError(f"--output expects a .yaml file other than the spec, in a folder that exists, got {output}.")

    from nighttrain.pipeline.preflight import check_setup
    from nighttrain.remote.kubeflow import Resources, compile_pipeline

    check_setup(spec, store)
    location = store_location(store_path)
    compile_pipeline(spec, image, location, output, Resources(f"{memory}G" if memory else None, cpus, gpu_type, gpus))
    if not in_bucket(location):
        console.err.print(
            f"Warning: the store, {location}, is not a bucket. On a cluster, give --store gs://BUCKET/FOLDER."
        )
    console.out.print(f"Wrote {output}. Its parameters are data_date, force and store.")
