"""A command or flag that the output suggests runs, and gives the true values."""

import io
import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd

from tests.combination.checks.effects import check_setting_effects
from tests.combination.checks.estimates import check_estimates
from tests.combination.checks.rows import check_row_counts
from tests.combination.checks.verdict import check_verdict
from tests.combination.population import REGION_OF_SITE
from tests.combination.settings import FAST_SETTINGS, format_flags


def check_next_command(execution):
    match = re.search(r"^Next: calcheck (.*)", execution.process.stdout, re.MULTILINE | re.DOTALL)
    if not match:
        return
    arguments = shlex.split(match[1].replace("\\\n", " "))
    {"recalibrate": _check_recalibrate, "apply": _check_apply}[arguments[0]](execution, arguments)


def check_suggested_gate(execution):
    """A run that a loss of rows made inconclusive must suggest a gate that accepts the loss."""
    if execution.result.get("verdict") != "inconclusive" or execution.case.command == "audit":
        return
    reasons = " ".join(gate["reason"] or "" for gate in execution.result["gates"])
    match = re.search(r"--gate '(rows_dropped<=)\d+'", reasons)
    assert match, reasons
    # The hint's limit is an example, and asks for the user's own.
    gate = f"{match[1]}{execution.result['input']['rows_dropped']}"
    overrides = {"gate": [*execution.settings["gate"], gate], "plots": False}
    arguments = [*execution.arguments, "--gate", gate]
    if execution.settings.get("plots", True):
        arguments.append("--no-plots")
    suggested = replace(execution, arguments=arguments, settings=execution.settings | overrides)
    check_verdict(suggested)
    check_setting_effects(suggested)


def _check_recalibrate(execution, arguments):
    """The suggested run reads one model and no rule, so it may use more rows."""
    flag_values = [word.split("=")[1] for word in arguments if word.startswith("--prediction=")]
    models = flag_values or execution.settings["prediction"]
    if execution.case.models == "stacked_models":
        models = [re.search(r"learner == '(\w+)'", " ".join(arguments))[1]]
    unread_columns = {"risk", "comparator", "rule"} - set(models)
    suggested = replace(
        execution,
        case=replace(execution.case, command="recalibrate"),
        settings=execution.settings | {"prediction": models},
        columns=[column for column in execution.columns if column not in unread_columns],
        arguments=[*arguments, *format_flags(FAST_SETTINGS["recalibrate"]), "--no-plots"],
    )
    check_row_counts(suggested)
    check_estimates(suggested)


def _check_apply(execution, arguments):
    new_data = pd.DataFrame(
        {"risk": [0.05, 0.3, 0.7], "sex": list("FMM"), "site": list("ABC")}
    ).assign(region=lambda table: table.site.map(REGION_OF_SITE))
    is_survival = execution.case.scale == "survival"
    new_data.assign(risk=1 - new_data.risk if is_survival else new_data.risk).to_csv(
        "NEW_DATA.csv", index=False
    )
    process = execution.run(*arguments)
    assert process.exit_code == 0, process.output
    updated = pd.read_csv(io.StringIO(process.stdout)).risk_recalibrated
    np.testing.assert_allclose(updated, execution.predict_risks("after", new_data))
