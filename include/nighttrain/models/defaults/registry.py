"""Which defaults a model gets, by the types of its features."""

from nighttrain.features.audio import AudioType
from nighttrain.features.image import ImageType
from nighttrain.features.schema import Schema
from nighttrain.features.text import TextType
from nighttrain.features.window import WindowType
from nighttrain.models.defaults.base import Defaults
from nighttrain.models.defaults.image import ImageDefaults
from nighttrain.models.defaults.signals import AudioDefaults, WindowDefaults
from nighttrain.models.defaults.table import TableDefaults
from nighttrain.models.defaults.text import TextDefaults

# Where a model has features of several of these types, the first one chooses the recipe.
_BY_FEATURE_TYPE: dict[str, Defaults] = {
    ImageType.name: ImageDefaults(),
    AudioType.name: AudioDefaults(),
    WindowType.name: WindowDefaults(),
    TextType.name: TextDefaults(),
}
_FOR_OTHER_TYPES = TableDefaults()

ALL_DEFAULTS = (*_BY_FEATURE_TYPE.values(), _FOR_OTHER_TYPES)


def defaults_for(schema: Schema) -> Defaults:
    present = {column.type for column in schema.features}
    return next((defaults for name, defaults in _BY_FEATURE_TYPE.items() if name in present), _FOR_OTHER_TYPES)
