"""The list of the feature types. Code outside this package asks a type, and never compares its name."""

from collections.abc import Iterable

from nighttrain.features.audio import AudioType
from nighttrain.features.base import ColumnType, InputType, MediaType
from nighttrain.features.boxes import BoxesType
from nighttrain.features.category import CategoryType
from nighttrain.features.date import DateType
from nighttrain.features.image import ImageType
from nighttrain.features.labels import LabelsType
from nighttrain.features.noise import NoiseType
from nighttrain.features.number import NumberType
from nighttrain.features.schema import Column, Input
from nighttrain.features.steps import StepsType
from nighttrain.features.text import TextType
from nighttrain.features.window import WindowType

# Inference asks the types in this order, and takes the first that finds a column likely.
_TYPES: list[ColumnType | InputType] = [
    ImageType(),
    AudioType(),
    WindowType(),
    DateType(),
    NumberType(),
    TextType(),
    CategoryType(),
    BoxesType(),
    LabelsType(),
    NoiseType(),
    StepsType(),
]

COLUMN_TYPES = {kind.name: kind for kind in _TYPES if isinstance(kind, ColumnType)}
INPUT_TYPES = {kind.name: kind for kind in _TYPES if isinstance(kind, InputType)}
BULKY_TYPES = {name: kind for name, kind in COLUMN_TYPES.items() if kind.is_bulky}
MEDIA_TYPES = {kind.name: kind for kind in _TYPES if isinstance(kind, MediaType)}

_BY_ENDING = {ending: kind for kind in MEDIA_TYPES.values() for ending in kind.endings}


def media_type_of_name(file_name: str) -> MediaType | None:
    return _BY_ENDING.get(file_name[file_name.rfind(".") :].lower())


def media_type_of_content(content: bytes) -> MediaType | None:
    return next((kind for kind in MEDIA_TYPES.values() if kind.recognises(content)), None)


def type_of(column: Column) -> ColumnType:
    return COLUMN_TYPES[column.type]


def input_type_of(item: Input) -> InputType:
    return INPUT_TYPES[item.type]


def any_bulky(columns: Iterable[Column]) -> bool:
    return any(type_of(column).is_bulky for column in columns)


def without_bulky(columns: Iterable[Column]) -> list[Column]:
    """The columns that are small enough to hold in memory for a whole split."""
    return [column for column in columns if not type_of(column).is_bulky]
