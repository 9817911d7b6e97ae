"""Building the request for a custom job from the spec's `train.vertex`."""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from nighttrain.spec.sections.cloud import Vertex

WORK_LABEL = "nighttrain-work"
COMMAND = ("python", "-m", "nighttrain.remote")


def custom_job(
    settings: Vertex, pipeline: str, title: str, label: str, arguments: Sequence[str], output: str
) -> dict[str, Any]:
    """Return the description of a custom job. Vertex AI's TensorBoard reads the folder `logs` under `output`."""
    machine: dict[str, Any] = {"machine_type": settings.machine_type}
    if settings.accelerator_type:
        machine |= {"accelerator_type": settings.accelerator_type, "accelerator_count": settings.accelerator_count}
    pool = {
        "machine_spec": machine,
        "disk_spec": {"boot_disk_size_gb": settings.disk_gb},  # Machine types differ in the disks that they take.
        "container_spec": {"image_uri": settings.image, "command": COMMAND, "args": arguments},
    }
    job_spec = {
        # The first pool is the chief, and must have exactly one machine.
        "worker_pool_specs": [pool | {"replica_count": count} for count in (1, settings.replicas - 1) if count],
        "scheduling": {
            "timeout": timedelta(hours=settings.timeout_hours),
            "strategy": "SPOT" if settings.spot else "STANDARD",
            "restart_job_on_worker_restart": settings.replicas > 1,
        },
        "service_account": settings.service_account,
        "network": settings.network,
        "tensorboard": settings.tensorboard,
        "base_output_directory": {"output_uri_prefix": output},
    }
    return {
        "display_name": f"{pipeline[:100]} {title}",
        "job_spec": job_spec,
        "labels": settings.labels | {WORK_LABEL: label, "nighttrain-pipeline": as_label(pipeline)},
        "encryption_spec": settings.encryption_key and {"kms_key_name": settings.encryption_key},
    }


def as_label(text: str) -> str:
    return re.sub(r"[^a-z0-9_-]", "-", text.lower())[:63]
