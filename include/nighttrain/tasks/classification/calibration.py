"""Correcting a classifier's probabilities, by Platt scaling for two classes and temperature scaling for more."""

import math

import numpy as np

from nighttrain.store import Record

_FEWEST_ROWS = 50
_MOST_CELLS = 2_000_000
_SCALES = (0.1, 4.0)
_NEWTON_STEPS = 30
# By chance, two fitted numbers gain this much log likelihood on one validation split in a hundred.
_SIGNIFICANT_GAIN = 4.6
_USEFUL_SHARE_OF_THE_LOSS = 0.01


class Calibration(Record):
    """The logits are multiplied by `scale`. Of two classes, `offset` is then added to the second one's logit."""

    scale: float
    offset: float = 0

    def __str__(self) -> str:
        return f"logits times {self.scale:.3g}" + (f", shifted by {self.offset:.3g}" if self.offset else "")


def fit_calibration(truth: np.ndarray, probabilities: np.ndarray, may_shift: bool = True) -> Calibration | None:
    """Return the calibration with the lowest log loss on these rows, or None if it does not clearly help.

    Without `may_shift` it has no offset, and so leaves each row's likeliest class as it is.
    """
    if len(truth) < _FEWEST_ROWS or not np.ptp(truth) or not np.isfinite(probabilities).all():
        return None
    sample = slice(None, None, math.ceil(probabilities.size / _MOST_CELLS))
    truth, logits = truth[sample], _logits(probabilities[sample])
    rows, classes = logits.shape
    terms, identity = logits[..., None], np.array([1.0])
    if classes == 2 and may_shift:
        terms, identity = np.stack([logits, np.broadcast_to([0, 1], logits.shape)], axis=-1), np.array([1.0, 0.0])

    best = _minimise_loss(terms, _smoothed_targets(truth, classes), identity)
    before, after = (-_log_softmax(terms @ numbers)[np.arange(rows), truth].sum() for numbers in (identity, best))
    if before - after < max(_SIGNIFICANT_GAIN, _USEFUL_SHARE_OF_THE_LOSS * before):
        return None
    if best[0] >= _SCALES[1]:  # Such a network has hardly been trained, which the gate should get to see.
        return None
    # Rounding keeps the last bits of a sum, which differ between machines, out of the model.
    scale, *offset = best.round(3).tolist()
    return Calibration(scale=scale, offset=sum(offset))


def _logits(probabilities: np.ndarray) -> np.ndarray:
    """A probability that was rounded to zero counts as the smallest that its class has elsewhere."""
    smallest = np.where(probabilities > 0, probabilities, 1e-7).min(axis=0)
    return np.log(np.where(probabilities > 0, probabilities, smallest).astype(np.float64))


def _smoothed_targets(truth: np.ndarray, classes: int) -> np.ndarray:
    """Follow Platt in leaving a little doubt, so that rows without a mistake do not make the model certain."""
    doubt = 1 / (np.bincount(truth)[truth] + 2) if classes == 2 else np.full(len(truth), 1 / (len(truth) + 2))
    return np.where(truth[:, None] == np.arange(classes), 1 - doubt[:, None], doubt[:, None] / (classes - 1))


def _minimise_loss(terms: np.ndarray, targets: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Fit the logits `terms @ numbers` by Newton's method, halving each step until it lowers the loss."""

    def loss(numbers: np.ndarray) -> float:
        return float(-(targets * _log_softmax(terms @ numbers)).sum())

    lowest = loss(numbers)
    for _ in range(_NEWTON_STEPS):
        predicted = np.exp(_log_softmax(terms @ numbers))
        gradient = np.einsum("rc,rct->t", predicted - targets, terms)
        centred = terms - np.einsum("rc,rct->rt", predicted, terms)[:, None]
        hessian = np.einsum("rc,rcs,rct->st", predicted, centred, centred)
        step = np.linalg.lstsq(hessian, gradient)[0]
        if gradient @ step < 1e-3:
            break
        for halvings in range(20):
            trial = numbers - step / 2**halvings
            trial[0] = np.clip(trial[0], *_SCALES)
            if (trial_loss := loss(trial)) < lowest:
                break
        else:
            break
        numbers, lowest = trial, trial_loss
    return numbers


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
