"""The spec's keys for the TFLite files: `export`."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from nighttrain.spec.section import Keyword, Section, Several

Quantization = Literal["float32", "float16", "dynamic", "int8", "integer"]


class Export(Section):
    quantization: Annotated[Several[Keyword[Quantization]], Field(min_length=1)] | None = None
    """The TFLite variants to export. The smallest that passes its checks is released. Default: `float16`. If that
    fails, `float32`, or 8 bits if it is too large."""
    max_size_mb: PositiveFloat = 200
    """The size of the largest TFLite file that may be released, in millions of bytes. The default models for photos
    and for text are chosen to fit it."""
    max_latency_ms: PositiveFloat | None = None
    """The highest median latency allowed for one row, measured on the machine that runs the export."""
    allow_flex: bool = False
    """Whether to release a TFLite file that needs Flex ops. Such a file cannot be run here, so it is not checked."""
    platforms: Annotated[Several[Keyword[Literal["android", "ios", "web"]]], Field(min_length=1)] = ("android",)
    """Where the file must run. With `ios` or `web`, it takes one row at a time, in tensors that every platform has."""
    max_boxes: Annotated[int, Field(gt=0, le=10_000)] | None = None
    """The number of boxes that a detector's outputs have room for. Default: the baseline's, or else chosen from the
    images."""

    @property
    def is_portable(self) -> bool:
        return bool({"ios", "web"} & set(self.platforms))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.allow_flex and self.is_portable:
            raise ValueError("a file for ios or web cannot have Flex ops. Remove allow_flex, or those platforms.")
        return self
