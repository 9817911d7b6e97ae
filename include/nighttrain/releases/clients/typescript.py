"""The TypeScript client. It needs only LiteRT.js, which runs only portable files."""

import json

from nighttrain.releases.clients.language import Language, camel_case, snake_case

TYPESCRIPT = Language(
    name="TypeScript",
    template="client.ts.jinja",
    file_name=lambda pipeline: f"{snake_case(pipeline)}_model.ts",
    literal=json.dumps,
    style=camel_case,
    reserved=(),  # The identifiers are used only as properties, and a property may be named like a keyword.
    needs_portable_file=True,
    array_dtypes=("uint8", "int32", "float32"),
)
