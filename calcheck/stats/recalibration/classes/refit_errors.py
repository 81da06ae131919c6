"""How far refits of a class update lie from the update that all rows gave."""

from collections.abc import Callable

import numpy as np

from calcheck.stats.arrays import Floats, as_array
from calcheck.stats.numerics import logit
from calcheck.stats.prediction_table import PredictionTable
from calcheck.stats.recalibration.classes.likelihood import ClassRows
from calcheck.stats.recalibration.classes.update import ClassUpdate, softmax
from calcheck.stats.recalibration.refitting import bin_by_log_odds
from calcheck.stats.sample import Sample

type TargetRisk = Callable[[Floats, Floats], Floats]
"""Maps the probabilities that define a target, and any probabilities, to that target's risks."""

# Refits are compared on about this many probabilities, or the minimum number of rows.
_CELL_COUNT = 50_000
_MIN_ROW_COUNT = 2000
_MIN_PROBABILITY = 1e-13


class RefitErrors:
    """Compares refits with `update`, on all `rows` or on a subsample drawn by `rng`.

    The update's own probabilities stand in for the outcomes, so a subsample adds little noise.
    """

    def __init__(self, update: ClassUpdate, rows: ClassRows, rng: np.random.Generator) -> None:
        self._update, self._total_weight = update, float(rows.weight.sum())
        self._gradients = sum(map(self._compute_gradients, rows.iter_chunks()), np.zeros(()))
        size = max(_CELL_COUNT // update.class_count, _MIN_ROW_COUNT)
        if len(rows.weight) > size:
            order = np.argsort(rows.log_probabilities[0] - rows.log_probabilities[-1] / np.pi)
            rows = rows[order[rng.choice(len(order), size, replace=False)]]
        self._x, self._share = rows.log_probabilities, rows.weight / rows.weight.sum()
        self.fitted = self.predict(update)

    def predict(self, update: ClassUpdate) -> Floats:
        """Return the probabilities of the subsample under `update`."""
        probabilities = softmax(update.compute_scores(self._x))
        return as_array(np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))

    def compute_score_changes(self, refit: ClassUpdate, probabilities: Floats) -> Floats:
        """Return the change in the log loss, Brier score and RPS of all rows under `refit`.

        The first-order term comes from all rows' outcomes, and the remainder from the
        subsample's `probabilities`.
        """
        step = np.column_stack(
            [refit.intercepts - self._update.intercepts, refit.weights - self._update.weights]
        )
        errors = probabilities - self.fitted
        divergences = [
            (self.fitted * np.log(self.fitted / probabilities)).sum(axis=0),
            (errors**2).sum(axis=0),
            (errors.cumsum(axis=0)[:-1] ** 2).mean(axis=0),
        ]
        return as_array(np.array(divergences) @ self._share + np.tensordot(self._gradients, step))

    def build_sample(self, probabilities: Floats, compute_risk: TargetRisk) -> Sample:
        """Return the binned sample of the target `compute_risk` under `probabilities`."""
        risk, true_risk = (
            np.clip(compute_risk(probabilities, values), _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
            for values in (probabilities, self.fitted)
        )
        total = self._share * self._total_weight
        table = PredictionTable(risk, logit(risk), total * true_risk, total)
        return Sample.from_table(bin_by_log_odds(table, table.log_odds))

    def _compute_gradients(self, rows: ClassRows) -> Floats:
        """Return the gradient of each mean score in the intercepts and weights, from `rows`."""
        x = rows.log_probabilities
        probabilities = softmax(self._update.compute_scores(x))
        errors = probabilities - (np.arange(len(x))[:, None] == rows.class_index)
        cumulative = errors.cumsum(axis=0)[::-1].cumsum(axis=0)[::-1] / (len(x) - 1)
        derivatives = [errors]
        for slope in (errors, cumulative):
            centred = slope - (probabilities * slope).sum(axis=0)
            derivatives.append(2 * probabilities * centred)
        features = np.vstack([np.ones(x.shape[1]), x]) * rows.weight / self._total_weight
        return as_array(np.array(derivatives) @ features.T)
