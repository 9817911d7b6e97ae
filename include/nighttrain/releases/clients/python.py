"""The Python client. It needs only LiteRT and NumPy."""

import keyword

from nighttrain.releases.clients.language import Language, snake_case

PYTHON = Language(
    name="Python",
    template="client.py.jinja",
    file_name=lambda pipeline: f"{snake_case(pipeline)}_model.py",
    literal=ascii,
    style=snake_case,
    reserved={*keyword.kwlist, "self", "outputs"},
)
