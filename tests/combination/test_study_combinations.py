"""Surveys, held-out centres and manuscripts, each with a few other levels."""

from tests.combination.execution import execute_case, parametrize_cases
from tests.combination.factors import FACTORS
from tests.combination.target_factors import build_case
from tests.combination.test_combinations import CHECKS

FACTOR_OF_LEVEL = {level: factor for factor, levels in FACTORS.items() for level in levels}
LEVELS_BY_STUDY = {
    "survey": [
        "weights two_models by_sex rule passing",
        "competing threshold config",
        "imputations threshold lost_outcomes parquet",
        "recalibrate weights miscalibrated threshold where",
    ],
    "held_out_centres": [
        "recalibrate centres miscalibrated threshold passing",
        "recalibrate centres censored weights config",
        "recalibrate centres repeated_rows centre_without_events",
    ],
    "manuscript": [
        "two_models by_sex rule group_of_one lossy_join failing",
        "censored weights centres threshold config",
        "imputations threshold",
        "recalibrate miscalibrated repeated_rows threshold",
    ],
}
CASES = [
    (build_case(study=study, **{FACTOR_OF_LEVEL[level]: level for level in levels.split()}),)
    for study, level_lists in LEVELS_BY_STUDY.items()
    for levels in level_lists
]


@parametrize_cases("case", quick=[], slow=CASES)
def test_study_passes_all_checks(case, run_cli, subtests, tmp_path_factory):
    execution = execute_case(case, run_cli, tmp_path_factory.getbasetemp() / "results")
    for check in CHECKS:
        with subtests.test(check.__name__):
            check(execution)
