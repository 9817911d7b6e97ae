"""The default recipe for free text, alone or beside the other columns of a table."""

import math

import numpy as np

from nighttrain.features.labels import LabelsType
from nighttrain.features.text import TextType
from nighttrain.features.text.settings import TextSettings
from nighttrain.ingest.examples import ExamplesSummary
from nighttrain.models.defaults.table import TableDefaults
from nighttrain.models.recipe import Recipe
from nighttrain.spec import Spec

_SHARE_OF_THE_SIZE_LIMIT = 0.8
_BYTES_OF_THE_TOKENIZER = 130_000
_GAIN_BESIDE_COLUMNS = 5.0


class TextDefaults(TableDefaults):
    description = "text"

    def recipe(self, spec: Spec, examples: ExamplesSummary, image_shape_before: tuple[int, ...]) -> Recipe:
        # A linear model needs no more dimensions than it has classes. The fewer there are, the more n-grams fit.
        size = int(np.clip(2 ** math.ceil(math.log2(len(examples.classes) or 1)), 4, 64))
        room = int(_SHARE_OF_THE_SIZE_LIMIT * spec.export.max_size_mb * 1e6) - _BYTES_OF_THE_TOKENIZER
        text = TextSettings(embedding_size=size, most_bytes=min(room, TextSettings().most_bytes))
        if any(column.type != TextType.name for column in examples.columns.features):
            text = text.model_copy(update={"gain": _GAIN_BESIDE_COLUMNS})
            return super().recipe(spec, examples, image_shape_before).model_copy(update={"text": text})

        rows = examples.rows["train"]
        batch_size = spec.train.batch_size or int(np.clip(rows // 64, 32, 256))
        hidden: tuple[int, ...] = ()
        texts_to_see = 400_000
        if examples.columns.label.type == LabelsType.name:  # Labels that exclude or imply each other need a layer.
            hidden, texts_to_see = (256,), 160_000
            text = text.model_copy(update={"dropout": 0.65})
        recipe = Recipe.of(
            spec,
            "mlp",
            epochs=spec.train.epochs or int(np.clip(texts_to_see // rows, 3, 24)),
            steps=max(math.ceil(rows / batch_size), 32),
            batch_size=batch_size,
            hidden=hidden if spec.model.hidden is None else spec.model.hidden,
        )
        if spec.model.dropout is not None and not recipe.hidden:  # Nothing else is there for it to apply to.
            text = text.model_copy(update={"dropout": spec.model.dropout})
        return recipe.model_copy(update={"text": text})
