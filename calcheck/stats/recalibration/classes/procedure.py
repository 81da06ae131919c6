"""The whole procedure of updating classes, and its repetition in resamples."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from calcheck.stats.arrays import Floats, Ints, Mask, as_array
from calcheck.stats.design import Design
from calcheck.stats.recalibration.classes.inference import compute_floor, estimate_effective_size
from calcheck.stats.recalibration.classes.likelihood import (
    ClassRows,
    Likelihood,
    LikelihoodPoint,
    build_likelihood,
    expand_likelihood,
)
from calcheck.stats.recalibration.classes.models import CLASS_MODELS, ClassModel, InterceptModel
from calcheck.stats.recalibration.classes.regression import (
    RegressionFit,
    fit_regression,
    refresh_information,
)
from calcheck.stats.recalibration.classes.update import (
    ClassUpdate,
    NoClassUpdate,
    compute_log_probabilities,
)
from calcheck.stats.recalibration.procedure import AUTO_METHOD
from calcheck.stats.recalibration.selection import PARAMETER_PENALTY
from calcheck.stats.resampling import ResamplingBlocks
from calcheck.stats.undefined import UndefinedError, UndefinedReason

RARE_CLASS_COUNT = 5
"""A class with fewer patients has its coefficients shrunk toward no update."""
# Above this many probabilities, a bootstrap refit maximises the expanded likelihood.
_MAX_EXACT_BOOTSTRAP_CELL_COUNT = 5000
# So does a fold's, if every class has this many patients for each of its coefficients.
_MIN_EXPANDED_FOLD_COUNT = 200


@dataclass(frozen=True)
class ClassCandidate:
    """The `update` of `model` and its deviance gain over no update, or why it has no fit."""

    model: ClassModel
    fit: RegressionFit | None = None
    update: ClassUpdate | None = None
    deviance_gain: float = 0
    failure_reason: UndefinedReason | None = None

    @property
    def criterion(self) -> float:
        """The penalised deviance relative to no update, which is infinite without a fit."""
        if self.fit is None:
            return np.inf
        return compute_required_gain(self.fit.effective_parameter_count) - self.deviance_gain


def compute_required_gain(parameter_count: float) -> float:
    """Return the deviance gain that `auto` requires of `parameter_count` parameters.

    It is the 5% point of chi-squared for the first, and Akaike's 2 for each further one.
    """
    return PARAMETER_PENALTY + 2 * (parameter_count - 1)


class ClassProcedure:
    """Fits `method` to `rows`, whose log probabilities are at least `floor`.

    The weights of `rows` must sum to their effective sample size.
    """

    def __init__(self, method: str, rows: ClassRows, floor: float) -> None:
        self.rows, self._is_auto = rows, method == AUTO_METHOD
        counts = rows.count_classes()
        self.is_rare = counts < RARE_CLASS_COUNT
        self.no_update = NoClassUpdate({}, len(counts), floor)
        types = CLASS_MODELS.values() if self._is_auto else [CLASS_MODELS[method]]
        models = [model(len(counts), int(counts.argmax())) for model in types]
        self.candidates = [
            self._fit_all_rows(model)
            for model in models
            if not (self._is_auto and model.is_block_diagonal)
        ]

    @classmethod
    def from_arrays(
        cls,
        method: str,
        class_index: Ints,
        probabilities: Floats,
        design: Design,
        *,
        effective_size: float | None = None,
        imputation_count: int = 1,
    ) -> ClassProcedure:
        """Return the procedure `method` for `class_index` and `probabilities`, sampled by `design`.

        Rows that stack `imputation_count` imputations need the `effective_size` of one.
        """
        floor = compute_floor(probabilities)
        size = effective_size or estimate_effective_size(class_index, probabilities, design)
        rows = ClassRows(
            compute_log_probabilities(probabilities, floor),
            class_index,
            design.apply_weights(np.full(design.row_count, size / design.total_weight)),
            design.apply_counts(1 / imputation_count),
        )
        return cls(method, rows, floor)

    def select(self, candidates: list[ClassCandidate]) -> ClassCandidate | None:
        """Return the best of `candidates`, or None if `auto` prefers no update."""
        best = min(candidates, key=lambda candidate: candidate.criterion)
        return None if self._is_auto and best.criterion >= 0 else best

    def refit(
        self,
        build: Callable[[RegressionFit], Likelihood],
        class_counts: Floats,
        baseline_loss: float,
    ) -> ClassUpdate | None:
        """Return the update for a resample, or None if it has none.

        `build` returns the resample's likelihood for a fit to all rows. The resample has
        `class_counts` patients, and `baseline_loss` without an update.
        """
        is_rare = class_counts < RARE_CLASS_COUNT
        best = self.select(
            [
                self._fit_candidate(fit.model, build(fit), is_rare, baseline_loss, fit)
                for candidate in self.candidates
                if (fit := candidate.fit)
            ]
            or self.candidates
        )
        return best.update if best else self.no_update

    @cached_property
    def _baseline_loss(self) -> float:
        return compute_baseline_loss(self.rows)

    def _fit_all_rows(self, model: ClassModel) -> ClassCandidate:
        likelihood = build_likelihood(model, self.rows)
        return self._fit_candidate(model, likelihood, self.is_rare, self._baseline_loss, None)

    def _fit_candidate(
        self,
        model: ClassModel,
        likelihood: Likelihood,
        is_rare: Mask,
        baseline_loss: float,
        start: RegressionFit | None,
    ) -> ClassCandidate:
        try:
            fit = fit_regression(model, likelihood, is_rare, start)
            parameters = model.build_parameters(fit.point.coefficients, fit.penalty)
        except UndefinedError as error:
            return ClassCandidate(model, failure_reason=error.reason)
        if start is None:
            fit = refresh_information(fit, likelihood, is_rare)
        update = model.update_type(parameters, model.class_count, self.no_update.floor)
        return ClassCandidate(model, fit, update, 2 * (baseline_loss - fit.point.loss))


def compute_baseline_loss(rows: ClassRows) -> float:
    """Return the negative log likelihood of `rows` without an update."""
    model = InterceptModel(len(rows.log_probabilities), 0)
    return build_likelihood(model, rows).evaluate(np.zeros(model.is_free.shape)).loss


class ClassRefitter:
    """Repeats `procedure` in resamples of `blocks`, each given as the count of every block."""

    def __init__(self, procedure: ClassProcedure, blocks: ResamplingBlocks) -> None:
        self._procedure, self._blocks = procedure, blocks
        self._fits = [fit for candidate in procedure.candidates if (fit := candidate.fit)]

    def refit_fold(self, counts: Ints) -> ClassUpdate | None:
        """Return the update for the training blocks `counts`, or None if it has no fit."""
        coefficient_count = max((fit.point.coefficients.shape[1] for fit in self._fits), default=1)
        smallest_count = self._procedure.rows.count_classes().min()
        is_large = smallest_count >= _MIN_EXPANDED_FOLD_COUNT * coefficient_count
        if is_large and not any(fit.model.is_block_diagonal for fit in self._fits):
            return self._refit_expanded(counts)
        return self._refit_exact(counts)

    def refit_bootstrap(self, counts: Ints) -> ClassUpdate | None:
        """Return the update for the bootstrap sample `counts`, or None if it has no fit."""
        if self._procedure.rows.log_probabilities.size > _MAX_EXACT_BOOTSTRAP_CELL_COUNT:
            return self._refit_expanded(counts)
        return self._refit_exact(counts)

    def _refit_exact(self, counts: Ints) -> ClassUpdate | None:
        rows = self._procedure.rows.repeat(counts[self._blocks.block_index])
        return self._procedure.refit(
            lambda fit: build_likelihood(fit.model, rows),
            rows.count_classes(),
            compute_baseline_loss(rows),
        )

    def _refit_expanded(self, counts: Ints) -> ClassUpdate | None:
        """Take one Newton step from the fit to all rows, at a cost independent of the rows."""
        totals, block_points = self._block_totals
        baseline_loss, *class_counts = (counts @ totals).tolist()
        build = partial(_expand_resample, block_points, counts)
        return self._procedure.refit(build, np.array(class_counts), baseline_loss)

    @cached_property
    def _block_totals(self) -> tuple[Floats, dict[ClassModel, Floats]]:
        """Each block's baseline loss and class counts, and its loss and scores under each fit."""
        index = self._blocks.block_index
        ends = np.bincount(index, minlength=self._blocks.block_count).cumsum()
        totals = np.zeros((len(ends), 1 + self._procedure.no_update.class_count))
        points: dict[ClassModel, Floats] = {
            fit.model: np.zeros((len(ends), 1 + fit.point.score.size)) for fit in self._fits
        }
        for block, indices in enumerate(np.split(np.argsort(index, kind="stable"), ends[:-1])):
            rows = self._procedure.rows[indices]
            totals[block] = np.append(compute_baseline_loss(rows), rows.count_classes())
            for fit in self._fits:
                point = build_likelihood(fit.model, rows).evaluate(fit.point.coefficients)
                points[fit.model][block] = np.append(point.loss, point.score)
        return totals, points


def _expand_resample(
    block_points: dict[ClassModel, Floats], counts: Ints, fit: RegressionFit
) -> Likelihood:
    totals, coefficients = as_array(counts @ block_points[fit.model]), fit.point.coefficients
    centre = LikelihoodPoint(coefficients, float(totals[0]), totals[1:].reshape(coefficients.shape))
    return expand_likelihood(centre, fit.information * counts.mean())
