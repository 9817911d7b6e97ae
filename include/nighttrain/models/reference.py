"""The reference model: what scikit-learn makes of the same rows, so that a user sees what the network is missing.

It is boosted trees for a table, and TF-IDF with a linear model wherever there is free text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nighttrain.features.registry import type_of
from nighttrain.features.schema import Column
from nighttrain.features.text import TextType

_MOST_CATEGORIES = 250
_MOST_NGRAMS = 50_000
_TREES = {"max_iter": 1000, "learning_rate": 0.05, "early_stopping": True, "random_state": 0}


@dataclass(frozen=True)
class ReferenceModel:
    name: str
    train: Any
    test: Any
    """The features of the training rows and of the test rows, as matrices."""
    weights: np.ndarray | None
    categorical: list[bool] | None = None
    """For trees, this marks the columns that are categories."""

    @classmethod
    def of(
        cls, features: Sequence[Column], train: pa.RecordBatch, test: pa.RecordBatch, weights: np.ndarray | None
    ) -> Self | None:
        """Return None if the training rows have no feature that such a model could use."""
        varied = [column for column in features if pc.count_distinct(train[column.name]).as_py() > 1]
        texts = [column for column in varied if column.type == TextType.name]
        others = [column for column in varied if type_of(column).as_numbers(train[column.name]) is not None]
        if not (texts or others):
            return None
        weights = None if weights is None else weights / weights.mean()
        both = pa.concat_batches([train.select(test.schema.names), test])
        numbers = [_as_numbers(column, both[column.name], len(train)) for column in others]
        if not texts:
            matrix, categorical = np.stack(numbers, axis=1), [type_of(column).is_categorical for column in others]
            return cls("boosted trees", matrix[: len(train)], matrix[len(train) :], weights, categorical)

        from scipy import sparse

        parts = [_tf_idf(both[column.name], len(train)) for column in texts]
        parts += [_one_hot(column, values, len(train)) for column, values in zip(others, numbers, strict=True)]
        joined = sparse.hstack(parts, format="csr")
        return cls("TF-IDF with a linear model", joined[: len(train)], joined[len(train) :], weights)

    def values(self, truth: np.ndarray) -> np.ndarray:
        """Fit a regression to the training rows' labels, and predict those of the test rows."""
        from sklearn.ensemble import HistGradientBoostingRegressor
        from sklearn.linear_model import Ridge

        model = Ridge()
        if self.categorical:
            model = HistGradientBoostingRegressor(**_TREES, categorical_features=self.categorical)
        return model.fit(self.train, truth, self.weights).predict(self.test)

    def probabilities(self, truth: np.ndarray, classes: int) -> np.ndarray:
        """Fit a classifier to the training rows' class indices, and give the test rows' probabilities."""
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.linear_model import SGDClassifier

        probabilities = np.zeros((self.test.shape[0], classes))
        counts = np.bincount(truth, minlength=classes)
        usable = counts[truth] >= 2  # Early stopping needs a row of each class on both sides of its own split.
        if np.count_nonzero(counts >= 2) < 2:
            return probabilities + counts / counts.sum()
        model = SGDClassifier("log_loss", alpha=0.1 / len(truth), max_iter=15, tol=None, average=True, random_state=0)
        if self.categorical:
            held_out = max(0.1, min(0.5, 2 * classes / len(truth)))
            model = HistGradientBoostingClassifier(
                **_TREES, validation_fraction=held_out, categorical_features=self.categorical
            )
        model.fit(
            self.train[usable], truth[usable], sample_weight=None if self.weights is None else self.weights[usable]
        )
        probabilities[:, model.classes_] = model.predict_proba(self.test)
        return probabilities


def _as_numbers(column: Column, values: pa.Array, training_rows: int) -> np.ndarray:
    """Give NaN for a missing value. The commonest categories of the training rows are numbered from 0."""
    if type_of(column).is_categorical:
        counted = values[:training_rows].drop_null().value_counts()
        commonest = np.argsort(-counted.field("counts").to_numpy(), kind="stable")[:_MOST_CATEGORIES]
        return pc.index_in(values, counted.field("values").take(commonest)).cast(pa.float64()).to_numpy(False)
    return np.where(values.is_valid().to_numpy(False), np.asarray(type_of(column).as_numbers(values)), np.nan)


def _tf_idf(texts: pa.Array, training_rows: int) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    options = {"sublinear_tf": True, "max_features": _MOST_NGRAMS, "dtype": np.float32}
    vectorizer = make_union(
        TfidfVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2), **options),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), **options),
    )
    strings = texts.fill_null("").to_pylist()
    return vectorizer.fit(strings[:training_rows]).transform(strings)


def _one_hot(column: Column, values: np.ndarray, training_rows: int) -> Any:
    """A number is cut into its tenths first."""
    from sklearn.preprocessing import OneHotEncoder

    if not type_of(column).is_categorical:
        edges = np.nanquantile(values[:training_rows], np.arange(1, 10) / 10)
        values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
    encoder = OneHotEncoder(handle_unknown="ignore", dtype=np.float32).fit(values[:training_rows, None])
    return 0.3 * encoder.transform(values[:, None])  # A text's features together have a length of about 1.
