"""The spec's keys for Google Cloud. What the service would refuse is refused here, before anything is billed."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from nighttrain.cloud import BUCKET_PATH
from nighttrain.errors import listing, quote
from nighttrain.spec.section import Section, Several, Text


def _like(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"expected {expected}, got {quote(value, 200)}.")
        return value

    return AfterValidator(check)


def _regional(kind: str) -> AfterValidator:
    example = "projects/PROJECT/locations/REGION/" + kind
    return _like(re.sub("[A-Z_]{2,}", "[^/]+", example), f"a full name, as in {example}")


def _disk_or_bucket(path: str) -> str:
    if "://" in path and not BUCKET_PATH.fullmatch(path):
        raise ValueError(f"expected a path on a disk, or gs://BUCKET/PATH, got {quote(path, 200)}.")
    return path


Location = Annotated[Text, AfterValidator(_disk_or_bucket)]
Project = Annotated[Text, _like(r"[a-z0-9][a-z0-9.:-]*", "a project's id, such as my-project")]
Region = Annotated[Text, _like(r"[a-z]+(-[a-z]+)+\d+", "a region, such as us-central1")]
Account = Annotated[Text, _like(r"[^@\s]+@\S+", "a service account's e-mail address")]
LabelKey = Annotated[str, _like(r"(?!nighttrain-)[a-z][a-z0-9_-]{0,62}", "a label in lower case, not nighttrain-...")]
LabelValue = Annotated[str, _like(r"[a-z0-9_-]{0,63}", "up to 63 lower-case letters, digits, _ and -")]

# The machine family that each GPU comes with. Others are left for the service to judge.
_FAMILIES = {
    **dict.fromkeys(["NVIDIA_TESLA_T4", "NVIDIA_TESLA_P4", "NVIDIA_TESLA_P100", "NVIDIA_TESLA_V100"], "n1"),
    **dict.fromkeys(["NVIDIA_TESLA_A100", "NVIDIA_A100_80GB"], "a2"),
    **dict.fromkeys(["NVIDIA_H100_80GB", "NVIDIA_H100_MEGA_80GB", "NVIDIA_H200_141GB"], "a3"),
    "NVIDIA_L4": "g2",
}


class Cloud(Section):
    gcp_conn_id: Text | None = None
    """The Airflow connection that has the credentials. Without it, and on the command line, the application default
    ones."""
    impersonation_chain: Several[Account] = ()
    """A service account to act as, or a chain of them."""


class Vertex(Section):
    project: Project
    """The project's id."""
    region: Region
    """As in `us-central1`."""
    image: Text
    """Built from `Dockerfile.train`."""
    machine_type: Text = "n1-standard-4"
    """Of each machine."""
    accelerator_type: Text | None = None
    """A GPU, such as `NVIDIA_TESLA_T4`."""
    accelerator_count: PositiveInt = 1
    """On each machine."""
    replicas: Annotated[int, Field(gt=0, le=256)] = 1
    """How many machines train together."""
    disk_gb: Annotated[int, Field(ge=100, le=64_000)] = 100
    """Each machine's disk, which must hold the records twice over."""
    spot: bool = False
    """Cheaper machines, which can be taken away."""
    service_account: Account | None = None
    """As which the job runs. Default: Vertex AI's own."""
    network: (
        Annotated[Text, _like(r"projects/\d+/global/networks/[^/]+", "projects/NUMBER/global/networks/NAME")] | None
    ) = None
    """`projects/NUMBER/global/networks/NAME`."""
    encryption_key: Annotated[Text, _regional("keyRings/RING/cryptoKeys/KEY")] | None = None
    """A Cloud KMS key's full name, for the job's disks and for the registry's model."""
    tensorboard: Annotated[Text, _regional("tensorboards/ID")] | None = None
    """A Vertex AI TensorBoard's full name. It needs `service_account`."""
    labels: Annotated[dict[LabelKey, LabelValue], Field(max_length=60)] = Field(default_factory=dict)
    """For billing, as in `{team: growth}`."""
    timeout_hours: Annotated[float, Field(gt=0, le=24 * 28)] = 12
    """The limit of the job, and again of its wait for machines."""

    @field_validator("accelerator_type")
    @classmethod
    def _gpu(cls, name: str) -> str:
        name = name.upper().replace("-", "_")
        if not name.startswith("NVIDIA_"):
            raise ValueError(f"expected a GPU such as {listing(_FAMILIES, 5)}, got {quote(name)}.")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "accelerator_count" in self.model_fields_set and not self.accelerator_type:
            raise ValueError("accelerator_count needs accelerator_type, such as NVIDIA_TESLA_T4.")
        family = _FAMILIES.get(self.accelerator_type or "")
        if family and not self.machine_type.startswith(f"{family}-"):
            raise ValueError(
                f"{self.accelerator_type} comes only with machines of the {family} family, and machine_type is "
                f"{self.machine_type}. Change one of them."
            )
        if self.tensorboard and not self.service_account:
            raise ValueError("tensorboard needs service_account, as which Vertex AI uploads the logs. Add it.")
        for key, name in (("encryption_key", self.encryption_key), ("tensorboard", self.tensorboard)):
            if name and (region := name.split("/")[3]) != self.region:
                raise ValueError(f"{key} is in {region}, and must be in the job's region, {self.region}.")
        return self


class RegistrySettings(Section):
    project: Project | None = None
    """The project's id. Default: that of `train.vertex`."""
    region: Region | None = None
    """The registry's region. Default: that of `train.vertex`."""
    model: Annotated[Text, _like(r"[a-z_][a-z0-9_-]{0,62}", "a model id in lower case, such as churn")] | None = None
    """The model's id. Default: the pipeline's name."""
    alias: Annotated[Text, _like(r"(?!release-\d+$)[a-z][a-z0-9-]{0,126}[a-z0-9]", "an alias such as production")] = (
        "default"
    )
    """It follows the current release."""
    serving_image: Text | None = None
    """An image that can serve the SavedModel. Without it, versions are listed but cannot be deployed."""
