"""The page in each release that tells an app's developer how to call the model."""

import json

from jinja2 import Environment, PackageLoader, StrictUndefined

from nighttrain.data.images import RESIZING
from nighttrain.evaluation.gate import number
from nighttrain.releases.release import Manifest
from nighttrain.tasks.signature import DTYPES, MEANINGS


def model_card(manifest: Manifest) -> str:
    environment = Environment(
        loader=PackageLoader("nighttrain.releases", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": number, "literal": json.dumps, "cell": _cell}
    signature = manifest.model.signature
    template = environment.get_template("model_card.md.jinja")
    return template.render(
        manifest=manifest, signature=signature, task=signature.task, dtypes=DTYPES, meanings=MEANINGS, resizing=RESIZING
    )


def _cell(text: str) -> str:
    """A user's text as code, so that Markdown leaves it as it is."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`"
