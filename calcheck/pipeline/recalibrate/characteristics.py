"""The characteristics of the updating data and of the test data."""

from dataclasses import replace

from calcheck.assessment.characteristics.table import describe_participants
from calcheck.cohort.cohort import Cohort
from calcheck.pipeline.recalibrate.held_out_data import encode_supported_rows, select_new_patients
from calcheck.results.assessment import Assessment
from calcheck.results.recalibrate import RecalibrateResult
from calcheck.results.recalibrate_targets import MultiTargetRecalibrateResult


def add_characteristics(
    result: RecalibrateResult | MultiTargetRecalibrateResult, cohort: Cohort, test: Cohort | None
) -> RecalibrateResult | MultiTargetRecalibrateResult:
    """Return `result` describing `cohort`, and the rows of `test` that evaluated the update."""
    models = _list_models(result)
    result = replace(result, characteristics=describe_participants(cohort, models))
    if test is None or test.described is None or result.evaluation is None:
        return result
    used_count = result.evaluation.input.rows_used
    if result.evaluation.input == result.input or test.input.rows_used != used_count:
        test = select_new_patients(cohort, test)[0]
    if test is None:
        return result
    if test.input.rows_used != used_count and len(test.targets) == 1:
        test = encode_supported_rows(test, result.recalibrator)[0]
    return replace(result, test_characteristics=describe_participants(test, models))


def _list_models(result: RecalibrateResult | MultiTargetRecalibrateResult) -> list[Assessment]:
    if isinstance(result, RecalibrateResult):
        return result.models
    return [model for target in result.evaluation.targets for model in target.models]
