"""The Swift client, for iOS. LiteRT's Swift API has no string tensors, so it needs a portable file."""

import re

from nighttrain.releases.clients.language import Language, camel_case, type_name

_KEYWORDS = """
    any as associatedtype async await borrowing break case catch class consume consuming continue copy default defer
    deinit discard do each else enum extension fallthrough false fileprivate for func guard if import in init inout
    internal is isolated let nil nonisolated open operator precedencegroup private protocol public repeat rethrows
    return self sending some static struct subscript super switch throw throws true try typealias unsafe var where while
"""


def _swift_string(text: str) -> str:
    escaped = re.sub(r'[\\"]', r"\\\g<0>", text)
    return '"' + re.sub(r"[^ -~]", lambda match: f"\\u{{{ord(match[0]):x}}}", escaped) + '"'


SWIFT = Language(
    name="Swift",
    template="client.swift.jinja",
    file_name=lambda pipeline: f"{type_name(pipeline)}Model.swift",
    literal=_swift_string,
    style=camel_case,
    reserved={*_KEYWORDS.split(), "outputs"},
    array_dtypes=("uint8", "int32", "int64", "float32"),
    needs_portable_file=True,
)
