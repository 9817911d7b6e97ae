"""Finding the words by which a model of text decides."""

import re

import numpy as np

from nighttrain.evaluation.explanations.changes import outputs_after
from nighttrain.evaluation.test_set import ScoredModel
from nighttrain.features.base import Feed
from nighttrain.features.inputs import from_values, missing_values
from nighttrain.features.schema import Input
from nighttrain.features.statistics import ColumnStatistics, Statistics
from nighttrain.features.text import TextType
from nighttrain.features.text.traits import words_of
from nighttrain.tasks.base.details import ReportTable
from nighttrain.tasks.base.outputs import Outputs, take

_WORDS_TRIED_IN_A_TEXT, _WORDS_NAMED_IN_A_TEXT = 60, 3
_COMMON_WORDS, _WORDS_NAMED_FOR_A_CLASS = 1500, 6
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.


def text_inputs(model: ScoredModel) -> list[Input]:
    return [item for item in model.model.signature.inputs if item.type == TextType.name]


def deciding_words(model: ScoredModel, feed: Feed, outputs: Outputs, row: int) -> list[str]:
    """Return the words of one row without which the model would be least sure of its answer."""
    task, feed, outputs = model.model.signature.task, dict(take(feed, np.array([row]))), take(outputs, np.array([row]))
    words, changes = [], []
    for item in text_inputs(model):
        text = feed[item.name].tobytes().rstrip(b"\0").decode(errors="ignore")
        for word in list(dict.fromkeys(_WORD.findall(text)))[:_WORDS_TRIED_IN_A_TEXT]:
            without = _WORD.sub(lambda match, word=word: " " if match[0] == word else match[0], text)  # type: ignore[misc]
            words.append(word)
            changes.append({item.name: from_values(item, [without])})
    answer = task.explained_values(outputs, outputs)
    assert answer is not None, "Each task that takes text answers with one number."
    effects = [
        (answer - task.explained_values(changed, outputs))[0] for changed in outputs_after(changes, feed, model.run)
    ]
    # A word may decide a quantity by moving it either way.
    strengths = np.array(effects) if task.class_names else np.abs(effects)
    return [words[index] for index in np.argsort(-strengths)[:_WORDS_NAMED_IN_A_TEXT] if strengths[index] > 0]


def typical_words(model: ScoredModel, train: Statistics) -> list[ReportTable]:
    """For each text and class, list the common words that on their own point to that class the most."""
    signature, tables = model.model.signature, []
    for item in text_inputs(model) if signature.task.class_names else ():
        words = list(train.columns.get(words_of(item.column), ColumnStatistics()).categories)[:_COMMON_WORDS]
        if not words:
            continue
        feed = {other.name: missing_values(other, len(words)) for other in signature.all_inputs}
        outputs = next(outputs_after([{item.name: from_values(item, words)}], feed, model.run))
        ranked = np.argsort(-np.asarray(signature.task.class_probabilities(outputs)), axis=0, kind="stable")
        rows: list[list[str | int | float | None]] = [
            [name, ", ".join(words[index] for index in ranked[:_WORDS_NAMED_FOR_A_CLASS, column])]
            for column, name in enumerate(signature.task.class_names)
        ]
        tables.append(
            ReportTable(title=f"The words that decide, in {item.column}", header=["class", "words"], rows=rows)
        )
    return tables
