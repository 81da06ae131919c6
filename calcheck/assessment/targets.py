"""Assessment of every target of a cohort, each through the binary pipeline."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from calcheck.assessment.disclosure.classes import ClassCuts, has_few_values
from calcheck.assessment.disclosure.joint import protect_joint_measures
from calcheck.assessment.horizons import assess_horizons
from calcheck.assessment.joint import JointResults, assess_classes
from calcheck.assessment.models import AssessedTarget, assess_target
from calcheck.assessment.target_results import build_target_results
from calcheck.assessment.top_class import assess_top_class, remove_decision_settings
from calcheck.cohort.cohort import Cohort
from calcheck.cohort.imputed import list_imputations
from calcheck.progress import track_progress
from calcheck.results.input import Input
from calcheck.results.targets import TargetAssessments, TargetResult
from calcheck.settings.fields import Settings

type _Submit = Callable[..., Future[Any]]


def assess_targets(cohort: Cohort, settings: Settings) -> TargetAssessments:
    """Return the assessments of the targets of `cohort` under `settings`, ready to publish.

    Classes also get the target `top_class`. `collect_target_notes` gives the notes of the run.
    """
    with _start_threads() as submit:
        joint_future = submit(_assess_jointly, cohort, settings)
        futures = [submit(assess_target, target, settings) for target in cohort.split_by_target()]
        if cohort.classes:
            futures.append(submit(assess_top_class, cohort, remove_decision_settings(settings)))
        assessed = (future.result() for future in track_progress(futures, "Targets"))
        targets = [
            replace(
                target,
                input=target.input if _has_own_rows(target, cohort.input) else None,
                notes=[note for note in target.notes if note not in cohort.notes],
            )
            for target in _iter_target_results(cohort, assessed, settings)
        ]
        joint, comparisons = joint_future.result()
    return protect_joint_measures(
        TargetAssessments(targets=targets, joint=joint, joint_comparisons=comparisons)
    )


def _has_own_rows(target: TargetResult, shared: Input) -> bool:
    own = target.input or shared
    return (
        own.dropped != shared.dropped
        or own.rows_used != shared.rows_used
        or own.has_material_loss != shared.has_material_loss
    )


def _assess_jointly(cohort: Cohort, settings: Settings) -> JointResults:
    if cohort.targets[0].kind == "horizon":
        return assess_horizons(cohort, settings)
    return assess_classes(cohort, settings)


def _iter_target_results(
    cohort: Cohort, assessed: Iterator[AssessedTarget], settings: Settings
) -> Iterator[TargetResult]:
    """Run the disclosure pass on the `assessed` targets, of which any top class is the last."""
    classes = [entry.classes for entry in list_imputations(cohort) if entry.classes]
    class_cuts = ClassCuts(classes) if classes else None
    batch_size = len(cohort.targets) if _are_targets_related(cohort) else 1
    for start in range(0, len(cohort.targets), batch_size):
        observer = partial(class_cuts.constrain_class, start) if class_cuts else None
        yield from build_target_results(list(islice(assessed, batch_size)), settings, observer)
    if class_cuts:
        top_settings = remove_decision_settings(settings)
        yield from build_target_results(
            list(assessed), top_settings, class_cuts.constrain_top_class
        )


def _are_targets_related(cohort: Cohort) -> bool:
    """Return whether one target's sums can be subtracted from another's, so they need one pass.

    Horizons and grades are nested, and two classes are complements. More classes sum to the rows
    only on one set of rows, which their cuts share if the predictions take few values.
    """
    if (classes := cohort.classes) is None:
        return all(
            target.kind == "horizon" and target.is_known is None for target in cohort.targets
        )
    if classes.is_ordinal or np.count_nonzero(np.bincount(classes.class_index)) <= 2:
        return True
    return any(has_few_values(model.probabilities) for model in classes.predictions)


@contextmanager
def _start_threads() -> Iterator[_Submit]:
    """Yield a function that runs a call in one of two threads. NumPy releases the GIL."""
    executor = ThreadPoolExecutor(2)
    try:
        # The context holds the style in which messages name settings.
        yield lambda call, *args: executor.submit(copy_context().run, partial(call, *args))
    finally:
        executor.shutdown(cancel_futures=True)  # An interrupted run starts no more tasks.
