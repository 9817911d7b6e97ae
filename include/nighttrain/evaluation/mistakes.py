"""The test rows that a model gets most wrong."""

import base64
import io

import numpy as np

from nighttrain.data.cells.dates import iso
from nighttrain.data.images import decode
from nighttrain.evaluation.comparison import Answers
from nighttrain.evaluation.test_set import TestSet
from nighttrain.evaluation.verdict import Mistake
from nighttrain.tasks.base import take
from nighttrain.tasks.signature import Signature

_SHOWN = 12
_COLUMNS_SHOWN = 30


def worst_mistakes(test: TestSet, signature: Signature, answers: Answers) -> list[Mistake]:
    task = answers.task
    badness = np.nan_to_num(task.badness(task.truth(test.rows.labels), answers.outputs))
    worst = np.argsort(-badness, kind="stable")[: min(_SHOWN, np.count_nonzero(badness))]
    predictions = task.describe(take(answers.outputs, worst))["prediction"]
    images = test.images(worst.tolist()) if any(item.type == "image" for item in signature.inputs) else {}

    def shown(column: str, row: int, is_date: bool = False) -> str:
        value = test.table[column][row].as_py()
        return iso(value, signature.timezone) if is_date and value is not None else _text(value)

    columns = [item for item in signature.inputs if item.type != "image"][:_COLUMNS_SHOWN]
    return [
        Mistake(
            actual=shown(signature.label, row),
            predicted=_text(prediction),
            values={item.column: shown(item.column, row, item.type == "date") for item in columns},
            picture=_thumbnail(images[row]) if images else None,
        )
        for row, prediction in zip(worst.tolist(), predictions, strict=True)
    ]


def _text(value: object) -> str:
    return "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)[:80]


def _thumbnail(content: bytes) -> str:
    image, buffer = decode(content), io.BytesIO()
    image.thumbnail((160, 160))
    image.save(buffer, "JPEG", quality=90)
    return base64.b64encode(buffer.getvalue()).decode()
