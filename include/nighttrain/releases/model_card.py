"""The page in each release that tells an app's developer how to call the model."""

import json
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from nighttrain.evaluation.sentences import capitalized, number
from nighttrain.features.category.android import kotlin_string
from nighttrain.features.registry import input_type_of
from nighttrain.releases.clients import client_files
from nighttrain.releases.release import Manifest
from nighttrain.tasks.base.outputs import OutputInfo


def model_card(manifest: Manifest) -> str:
    environment = Environment(
        loader=PackageLoader("nighttrain.releases", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "number": number,
        "literal": partial(json.dumps, ensure_ascii=False),
        "cell": _cell,
        "kotlin": _kotlin,
        "kotlin_string": kotlin_string,
        "kind": input_type_of,
        "capitalized": capitalized,
    }
    signature = manifest.model.signature
    python, kotlin = {}, {}
    for item in signature.all_inputs:
        # An input that asks for a class needs a real one.
        example = "".join(signature.task.class_names[:1]) if item.column and item.column == signature.label else ""
        python[item.name] = input_type_of(item).python_snippet(item, example)
        kotlin[item.name] = input_type_of(item).kotlin_snippet(item, example)
    template = environment.get_template("model_card.md.jinja")
    return template.render(
        manifest=manifest,
        contract=manifest.contract,
        signature=signature,
        task=signature.task,
        clients=client_files(manifest),
        python=python,
        kotlin=kotlin,
    )


def _kotlin(output: OutputInfo) -> str:
    """Return the Kotlin code that allocates a buffer for one row of an output."""
    if output.dtype == "uint8":
        return f"ByteBuffer.allocateDirect({' * '.join(map(str, output.shape))}).order(ByteOrder.nativeOrder())"
    *outer, last = 1, *output.shape
    array = f"{'Int' if output.dtype == 'int32' else 'Float'}Array({last})"
    for size in reversed(outer):
        array = f"arrayOf({array})" if size == 1 else f"Array({size}) {{ {array} }}"
    return array


def _cell(text: str) -> str:
    """Format a user's text as code, so that Markdown leaves it as it is."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"
