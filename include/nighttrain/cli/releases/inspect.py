"""The `inspect` command, which describes a TFLite file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nighttrain.cli import console
from nighttrain.cli.options import Json
from nighttrain.errors import listing, quote

if TYPE_CHECKING:
    from nighttrain.tasks.foreign import TensorInfo


def inspect(
    path: Annotated[Path, typer.Argument(metavar="FILE.tflite", help="Any TFLite model.")], as_json: Json = False
) -> None:
    """Show a .tflite file's inputs, outputs and ops, and whether it runs without TensorFlow."""
    from nighttrain.lite.inspection import inspect_file

    found = inspect_file(path)
    if as_json:
        console.print_json(found.model_dump(mode="json"))
        return
    tensors = [("input", tensor) for tensor in found.inputs] + [("output", tensor) for tensor in found.outputs]
    lines = [
        ("size", f"{found.size_bytes:,} bytes"),
        ("quantization", found.quantization),
        ("minimum runtime", found.min_runtime or "not stated"),
        ("signatures", listing(found.signatures) or "none"),
        *((side, _describe_tensor(tensor)) for side, tensor in tensors),
        ("ops", ", ".join(f"{quote(op)[1:-1]} ({count})" for op, count in found.ops.items())),
        (
            "Flex ops",
            f"{listing(found.flex_ops, 100)}; an app needs the Flex runtime for them" if found.flex_ops else "none",
        ),
        ("custom ops", listing(found.custom_ops, 100) or "none"),
        *((name, quote(value, 200)) for name, value in (found.metadata or {}).items() if value),
        ("labels", f"{len(found.labels):,}: {listing(found.labels)}" if found.labels else "none"),
        ("runs", "yes, in LiteRT alone" if found.runs else f"no. {found.error}"),
    ]
    for name, value in lines:
        console.out.print(f"{name:<15} {value}")


def _describe_tensor(tensor: "TensorInfo") -> str:
    shape = ", ".join("any" if size is None else str(size) for size in tensor.shape)
    return f"{quote(tensor.name)} {tensor.dtype} [{shape}]"
