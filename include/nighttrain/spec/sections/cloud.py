"""The spec's keys for Google Cloud. They are validated here, so that mistakes show before anything is billed."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from nighttrain.cloud import BUCKET_PATH
from nighttrain.errors import listing, quote, suggestion
from nighttrain.spec.section import Section, Several, Text


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"expected {expected}, got {quote(value, 200)}.")
        return value

    return AfterValidator(check)


def _regional_resource(kind: str) -> AfterValidator:
    example = "projects/PROJECT/locations/REGION/" + kind
    return _matching(re.sub("[A-Z_]{2,}", "[^/]+", example), f"a full name, as in {example}")


def _disk_or_bucket(path: str) -> str:
    if "://" in path and not BUCKET_PATH.fullmatch(path):
        raise ValueError(f"expected a path on a disk, or gs://BUCKET/PATH, got {quote(path, 200)}.")
    return path


Location = Annotated[Text, AfterValidator(_disk_or_bucket)]
Project = Annotated[Text, _matching(r"[a-z0-9][a-z0-9.:-]*", "a project's id, such as my-project")]
Region = Annotated[Text, _matching(r"[a-z]+(-[a-z]+)+\d+", "a region, such as us-central1")]
Account = Annotated[Text, _matching(r"[^@\s]+@\S+", "a service account's e-mail address")]
LabelKey = Annotated[
    str, _matching(r"(?!nighttrain-)[a-z][a-z0-9_-]{0,62}", "a label in lower case, not nighttrain-...")
]
LabelValue = Annotated[str, _matching(r"[a-z0-9_-]{0,63}", "up to 63 lower-case letters, digits, _ and -")]

# Each GPU needs one machine family. Vertex AI itself checks the GPUs that are not listed here.
_FAMILIES = {
    **dict.fromkeys(["NVIDIA_TESLA_T4", "NVIDIA_TESLA_P4", "NVIDIA_TESLA_P100", "NVIDIA_TESLA_V100"], "n1"),
    **dict.fromkeys(["NVIDIA_TESLA_A100", "NVIDIA_A100_80GB"], "a2"),
    **dict.fromkeys(["NVIDIA_H100_80GB", "NVIDIA_H100_MEGA_80GB", "NVIDIA_H200_141GB"], "a3"),
    "NVIDIA_L4": "g2",
}
GPUS = (*_FAMILIES, "NVIDIA_B200", "NVIDIA_GB200", "NVIDIA_RTX_PRO_6000", "NVIDIA_TESLA_K80")
"""These are the names that Vertex AI's client knows."""
OLD_GPUS = ("NVIDIA_TESLA_K80", "NVIDIA_TESLA_P4", "NVIDIA_TESLA_P100", "NVIDIA_TESLA_V100")
"""The cuDNN in the training image has no code for these."""


class Cloud(Section):
    gcp_conn_id: Text | None = None
    """The Airflow connection that holds the credentials. Without it, and on the command line, the application
    default credentials are used."""
    impersonation_chain: Several[Account] = ()
    """The service account to impersonate, or a chain of accounts that ends with it."""


class Vertex(Section):
    project: Project
    """The id of the Google Cloud project that the job runs in."""
    region: Region
    """The region that the job runs in, such as `us-central1`."""
    image: Text
    """The container image that the job runs. Build it from `Dockerfile.train`."""
    machine_type: Text = "n1-standard-4"
    """The Compute Engine machine type of each replica."""
    accelerator_type: Text | None = None
    """The type of GPU to attach, such as `NVIDIA_TESLA_T4`."""
    accelerator_count: PositiveInt = 1
    """The number of GPUs on each machine."""
    replicas: Annotated[int, Field(gt=0, le=256)] = 1
    """The number of machines that train together."""
    disk_gb: Annotated[int, Field(ge=100, le=64_000)] = 100
    """The size of each machine's disk. It must be at least twice the size of the ingested records."""
    spot: bool = False
    """Whether to use Spot VMs, which are cheaper but can be preempted."""
    service_account: Account | None = None
    """The service account that the job runs as. Default: Vertex AI's own."""
    network: (
        Annotated[Text, _matching(r"projects/\d+/global/networks/[^/]+", "projects/NUMBER/global/networks/NAME")] | None
    ) = None
    """The VPC network that the job is peered with, as `projects/NUMBER/global/networks/NAME`."""
    encryption_key: Annotated[Text, _regional_resource("keyRings/RING/cryptoKeys/KEY")] | None = None
    """The full name of the Cloud KMS key that encrypts the job's disks and the model in the registry."""
    tensorboard: Annotated[Text, _regional_resource("tensorboards/ID")] | None = None
    """The full name of the Vertex AI TensorBoard that receives the logs. It needs `service_account`."""
    labels: Annotated[dict[LabelKey, LabelValue], Field(max_length=60)] = Field(default_factory=dict)
    """The labels to put on the job for billing, as in `{team: growth}`."""
    timeout_hours: Annotated[float, Field(gt=0, le=24 * 28)] = 12
    """The longest time that the job may run. The same limit applies separately to its wait for machines."""

    @field_validator("accelerator_type")
    @classmethod
    def _gpu(cls, name: str) -> str:
        name = name.upper().replace("-", "_")
        if name not in GPUS:
            hint = suggestion(name.replace("NVIDIA_", "NVIDIA_TESLA_"), GPUS)
            raise ValueError(f"expected a GPU such as {listing(GPUS, 5)}, got {quote(name)}.{hint}")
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
            raise ValueError("tensorboard needs service_account, which Vertex AI uses to upload the logs. Add it.")
        for key, name in (("encryption_key", self.encryption_key), ("tensorboard", self.tensorboard)):
            if name and (region := name.split("/")[3]) != self.region:
                raise ValueError(f"{key} is in {region}, and must be in the job's region, {self.region}.")
        return self


class RegistrySettings(Section):
    project: Project | None = None
    """The id of the registry's project. Default: that of `train.vertex`."""
    region: Region | None = None
    """The registry's region. Default: that of `train.vertex`."""
    model: Annotated[Text, _matching(r"[a-z_][a-z0-9_-]{0,62}", "a model id in lower case, such as churn")] | None = (
        None
    )
    """The model's id in the registry. Default: the pipeline's name."""
    alias: Annotated[
        Text, _matching(r"(?!release-\d+$)[a-z][a-z0-9-]{0,126}[a-z0-9]", "an alias such as production")
    ] = "default"
    """The version alias that always points at the current release."""
    serving_image: Text | None = None
    """The container image that serves the SavedModel. Without it, versions are listed but cannot be deployed."""
    tensorflow_serving: bool | None = None
    """Whether that image is TensorFlow Serving, whose port, routes and folders Vertex AI must be told. Default: whether
    its name has `tensorflow/serving`, `tensorflow-serving` or `tf-serving` in it."""

    @property
    def is_tensorflow_serving(self) -> bool:
        by_name = re.search(r"(tensorflow|tf)[/_-]?serving", self.serving_image or "")
        return bool(by_name) if self.tensorflow_serving is None else self.tensorflow_serving
