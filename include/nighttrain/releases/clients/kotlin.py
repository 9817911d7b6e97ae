"""The Kotlin client, for Android. It needs only LiteRT."""

from nighttrain.features.category.android import kotlin_string
from nighttrain.releases.clients.language import Language, camel_case, type_name

_KEYWORDS = """
    as break class continue do else false for fun if in interface is null object package return super this throw true
    try typealias typeof val var when while
"""

KOTLIN = Language(
    name="Kotlin",
    template="client.kt.jinja",
    file_name=lambda pipeline: f"{type_name(pipeline)}Model.kt",
    literal=kotlin_string,
    style=camel_case,
    reserved={*_KEYWORDS.split(), "outputs"},
    array_dtypes=("uint8", "int32", "int64", "float32"),
)
