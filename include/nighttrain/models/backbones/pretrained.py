"""Getting a backbone's pretrained weights."""

import math
from pathlib import Path

from safetensors import SafetensorError, safe_open

from nighttrain.errors import SpecError, StageError, listing, quote, suggestion
from nighttrain.models.backbones.catalogue import MOBILE_NETWORKS, mobile_name
from nighttrain.spec import Spec

WEIGHTS_FILE = "model.safetensors"


def backbone_file(spec: Spec, backbone: str) -> Path | None:
    """Return the file of a backbone's weights, or None if Keras downloads them itself."""
    if not mobile_name(backbone):
        return _resnet_file(spec, backbone)
    path = spec.resolve(spec.model.weights) if spec.model.weights else None
    if path and not (path.is_file() and path.suffix == ".h5"):
        raise SpecError(f"{spec.file.name}: model.weights must name a .h5 file, and there is none at {path}.")
    return path


def parameters_of(spec: Spec, backbone: str) -> int:
    if name := mobile_name(backbone):
        return MOBILE_NETWORKS[name].parameters
    try:
        with safe_open(_resnet_file(spec, backbone), "numpy") as file:
            names = [name for name in file.keys() if not name.startswith("fc.")]  # noqa: SIM118 - it is no mapping.
            return sum(math.prod(file.get_slice(name).get_shape()) for name in names)
    except SafetensorError:
        return 0  # Training says what is wrong with the file.


def _resnet_file(spec: Spec, backbone: str) -> Path:
    """Find the weights in a folder or file of that name, or else download them into Hugging Face's cache."""
    if spec.model.weights:
        raise SpecError(
            f"{spec.file.name}: model.weights is for {listing(MOBILE_NETWORKS)}. For a ResNet, name its file in "
            "model.backbone."
        )
    local = spec.resolve(backbone)
    if local.exists() or backbone.count("/") != 1 or backbone.startswith((".", "/", "~")):
        path = local if local.is_file() else local / WEIGHTS_FILE
        if not path.is_file():
            raise SpecError(
                f"{spec.file.name}: model.backbone is {quote(backbone)}, and there is no {path}."
                f"{suggestion(backbone, MOBILE_NETWORKS)}"
            )
        return path
    return download_resnet(backbone)


def download_resnet(backbone: str) -> Path:
    """Return the weights' file in Hugging Face's cache. Only the first call needs the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(backbone, WEIGHTS_FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(backbone, WEIGHTS_FILE))
    except Exception as error:  # The client raises its own errors, its HTTP library's, and OSError.
        said = str(error).strip().partition("\n")[0]
        raise StageError(
            f"Could not download the backbone {quote(backbone)} from Hugging Face "
            f"({type(error).__name__}: {said}). Either download that model's "
            f"{WEIGHTS_FILE} elsewhere and set model.backbone to its folder, or train without it: "
            "model: {kind: cnn}, or model: {pretrained: false}."
        ) from None
