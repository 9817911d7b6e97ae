"""Reading what a `.tflite` file says of itself, without running it."""

from ai_edge_litert import schema_py_generated as schema


def lowest_runtime(content: bytes) -> str | None:
    model = schema.Model.GetRootAs(content)
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if entry.Name() == b"min_runtime_version":
            return bytes(model.Buffers(entry.Buffer()).DataAsNumpy()).rstrip(b"\0").decode()
    return None
