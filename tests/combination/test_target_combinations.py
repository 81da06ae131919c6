from tests.combination.checks.targets import (
    check_joint_estimates,
    check_target_disclosure,
    check_target_effects,
    check_target_estimates,
    check_target_names,
    check_target_next_command,
    check_target_rows,
)
from tests.combination.checks.verdict import check_update_file, check_verdict
from tests.combination.execution import assert_refused, execute_case, parametrize_cases
from tests.combination.target_factors import (
    build_case,
    draw_refused_target_cases,
    draw_target_cases,
)

CHECKS = [
    check_target_names,
    check_target_estimates,
    check_joint_estimates,
    check_verdict,
    check_update_file,
    check_target_rows,
    check_target_effects,
    check_target_disclosure,
    # This runs the command again and overwrites its output files, so it comes last.
    check_target_next_command,
]
QUICK_CASES = [
    build_case(targets="ordered_classes", design="weights", gates="passing"),
    build_case(command="monitor", targets="labels", loss="lost_outcomes", gates="passing"),
    build_case(command="recalibrate", targets="horizons", outcome="censored"),
]


@parametrize_cases(
    "case", quick=[(case,) for case in QUICK_CASES], slow=[(case,) for case in draw_target_cases()]
)
def test_combination_with_targets_passes_all_checks(case, run_cli, subtests, tmp_path_factory):
    execution = execute_case(case, run_cli, tmp_path_factory.getbasetemp() / "results")
    for check in CHECKS:
        with subtests.test(check.__name__):
            check(execution)


@parametrize_cases(("case", "expected"), quick=[], slow=draw_refused_target_cases())
def test_unsupported_combination_with_targets_is_refused_by_name(case, expected, run_refused):
    assert_refused(case, expected, run_refused)
