"""The test rows that a model gets most wrong."""

import base64
import io

import numpy as np
from PIL.Image import Image

from nighttrain.evaluation.comparison import Predictions
from nighttrain.evaluation.explanations.occlusion import heat_maps, highlighted
from nighttrain.evaluation.explanations.words import deciding_words, text_inputs
from nighttrain.evaluation.test_set import ScoredModel, TestSet
from nighttrain.evaluation.verdict import Mistake
from nighttrain.features.image.decoding import decode
from nighttrain.features.registry import input_type_of
from nighttrain.features.schema import Input
from nighttrain.tasks.base.outputs import take
from nighttrain.tasks.registry import reporting_of

_ROWS_SHOWN = 12
_COLUMNS_SHOWN = 30
_THUMBNAIL_SIDE = 448


def worst_mistakes(test: TestSet, model: ScoredModel, predictions: Predictions) -> list[Mistake]:
    signature = model.model.signature
    task, truth = predictions.task, test.rows.truth(predictions.scoring)
    reporting = reporting_of(task)
    worst = reporting.worst_rows(truth, predictions.outputs, _ROWS_SHOWN)
    if not len(worst):
        return []
    outputs = take(predictions.outputs, worst)
    if signature.image:
        contents = test.images(worst.tolist())
        images = [_thumbnail(decode(contents[row], signature.pixel_range)) for row in worst]
        pictures = reporting.illustrated(images, truth[worst], outputs)
        captions = reporting.captions(truth[worst], outputs)
        heat = heat_maps(signature, test.feed_of(signature, worst), outputs, model.run)
        lit = [None] * len(images) if heat is None else map(_jpeg, map(highlighted, images, heat))
        return [
            Mistake(caption=text, picture=_jpeg(picture), heat_map=heat_map)
            for text, picture, heat_map in zip(captions, pictures, lit, strict=True)
        ]
    if signature.bulky_input:
        item, captions = signature.bulky_input, reporting.captions(truth[worst], outputs)
        signals = test.feed_of(signature, worst)[item.name]
        return [_signal(item, signal, caption) for signal, caption in zip(signals, captions, strict=True)]

    rows = test.cells(worst)
    values = [{column.name: row.get(column.name, "") for column in signature.columns[:_COLUMNS_SHOWN]} for row in rows]
    if text_inputs(model):
        feed = test.feed_of(signature, worst)
        for index, cells in enumerate(values):
            cells["words that decided"] = ", ".join(deciding_words(model, feed, outputs, index))
    return [
        Mistake(actual=row[signature.label], predicted=_text(prediction), values=cells)
        for row, prediction, cells in zip(rows, task.prediction_columns(outputs)["prediction"], values, strict=True)
    ]


def _signal(item: Input, signal: np.ndarray, caption: str) -> Mistake:
    drawing, sound = input_type_of(item).drawing(item, signal), input_type_of(item).sound(item, signal)
    return Mistake(
        caption=caption,
        picture=_jpeg(drawing) if drawing else None,
        sound=base64.b64encode(sound).decode() if sound else None,
    )


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)[:80]


def _thumbnail(image: Image) -> Image:
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return image


def _jpeg(image: Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85, subsampling=0)
    return base64.b64encode(buffer.getvalue()).decode()
