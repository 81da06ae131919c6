import pytest

from tests.combination.checks.audit import check_audit_estimates, check_audit_findings
from tests.combination.checks.differences import check_difference_gates
from tests.combination.checks.directions import check_directions
from tests.combination.checks.disclosure import check_disclosure
from tests.combination.checks.effects import check_setting_effects
from tests.combination.checks.estimates import check_estimates
from tests.combination.checks.hints import check_next_command, check_suggested_gate
from tests.combination.checks.point_measures import check_point_measures
from tests.combination.checks.rows import check_group_sizes, check_row_counts
from tests.combination.checks.verdict import check_update_file, check_verdict
from tests.combination.execution import assert_refused, execute_case, parametrize_cases
from tests.combination.factors import draw_refused_cases, draw_supported_cases, format_case

PAIRWISE_CASES = list(draw_supported_cases(strength=2, candidate_count=10))
THREE_WAY_CASES = list(draw_supported_cases(strength=3, candidate_count=1))
QUICK_CASE_COUNT = 10  # The array is built greedily, so its first cases cover most pairs.
# A known fault: the update has a term for site A, but out-of-fold intervals there miss its effect.
UNSTABLE_SELECTION_CASE = (
    "recalibrate-multicalibration-miscalibrated-censored-survival-where-weights-by_nested_columns-"
    "lossy_join-small_loss-delay-threshold-passing-config-jsonl-centre_without_follow_up"
)
CHECKS = [
    check_estimates,
    check_point_measures,
    check_difference_gates,
    check_audit_findings,
    check_audit_estimates,
    check_directions,
    check_verdict,
    check_update_file,
    check_row_counts,
    check_group_sizes,
    check_setting_effects,
    check_disclosure,
    # These run the command again and overwrite its output files, so they come last.
    check_next_command,
    check_suggested_gate,
]


@parametrize_cases(
    "case",
    quick=[(case,) for case in PAIRWISE_CASES[:QUICK_CASE_COUNT]],
    slow=[(case,) for case in (*PAIRWISE_CASES[QUICK_CASE_COUNT:], *THREE_WAY_CASES)],
)
def test_supported_combination_passes_all_checks(case, run_cli, subtests, tmp_path_factory):
    execution = execute_case(case, run_cli, tmp_path_factory.getbasetemp() / "results")
    for check in CHECKS:
        with subtests.test(check.__name__):
            if check is check_estimates and format_case(case) == UNSTABLE_SELECTION_CASE:
                with pytest.raises(AssertionError, match=r"^after \{'site': 'A'\} net_benefit"):
                    check(execution)
                pytest.xfail("Subgroup intervals omit the variation of the selected terms.")
            check(execution)


@parametrize_cases(
    ("case", "expected"),
    quick=draw_refused_cases(all_levels=False),
    slow=draw_refused_cases(all_levels=True),
)
def test_unsupported_combination_is_refused_by_name(case, expected, run_refused):
    assert_refused(case, expected, run_refused)
