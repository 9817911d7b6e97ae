"""The page in each release that tells an app's developer how to call the model."""

import json
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from nighttrain.evaluation.sentences import capitalized, number
from nighttrain.features.image.decoding import RESIZING
from nighttrain.features.inputs import DTYPES, MEANINGS
from nighttrain.releases.release import Manifest
from nighttrain.tasks.base.task import OutputInfo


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
        "kotlin_string": _kotlin_string,
        "capitalized": capitalized,
    }
    signature = manifest.model.signature
    template = environment.get_template("model_card.md.jinja")
    return template.render(
        manifest=manifest, signature=signature, task=signature.task, dtypes=DTYPES, meanings=MEANINGS, resizing=RESIZING
    )


def _kotlin(output: OutputInfo) -> str:
    """A place for one row of it."""
    if output.dtype == "uint8":
        return f"ByteBuffer.allocateDirect({' * '.join(map(str, output.shape))}).order(ByteOrder.nativeOrder())"
    *outer, last = 1, *output.shape
    array = f"{'Int' if output.dtype == 'int32' else 'Float'}Array({last})"
    for size in reversed(outer):
        array = f"arrayOf({array})" if size == 1 else f"Array({size}) {{ {array} }}"
    return array


def _kotlin_string(text: str) -> str:
    """In Kotlin, a dollar sign would start a template."""
    return json.dumps(text, ensure_ascii=False).replace("$", "\\$")


def _cell(text: str) -> str:
    """A user's text as code, so that Markdown leaves it as it is."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"
