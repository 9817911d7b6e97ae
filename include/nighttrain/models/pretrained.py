"""Getting a backbone's pretrained weights."""

from pathlib import Path

from nighttrain.errors import SpecError, StageError, quote
from nighttrain.spec import Spec

WEIGHTS_FILE = "model.safetensors"


def backbone_file(spec: Spec, backbone: str) -> Path:
    """Find the weights in a folder or file of that name, or else download them into Hugging Face's cache."""
    local = spec.resolve(backbone)
    if local.exists() or backbone.count("/") != 1 or backbone.startswith((".", "/", "~")):
        path = local if local.is_file() else local / WEIGHTS_FILE
        if not path.is_file():
            raise SpecError(f"{spec.file.name}: model.backbone is {quote(backbone)}, and there is no {path}.")
        return path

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
