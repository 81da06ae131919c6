"""The verdict is the expected one, and every output shows it."""

import re
from xml.etree import ElementTree

from tests.combination.settings import FAILING_GATE, JUNIT_PATH

EXIT_CODES = {None: 0, "pass": 0, "fail": 1, "inconclusive": 3}


def check_verdict(execution):
    verdict = execution.result.get("verdict")
    assert execution.process.exit_code == EXIT_CODES[verdict], f"The verdict is {verdict}."
    assert verdict == _get_expected_verdict(execution)
    if execution.case.command == "samplesize":
        return
    for name, title in _get_titles(execution).items():
        labels = re.findall(r"\b(?:PASS|FAIL|INCONCLUSIVE)\b", title)
        assert labels == ([verdict.upper()] if verdict else []), f"{name} opens with {title!r}."
    if "junit" in execution.settings:
        junit = ElementTree.parse(JUNIT_PATH)
        has_failure, has_error = (bool(junit.findall(f".//{tag}")) for tag in ["failure", "error"])
        assert verdict == ("fail" if has_failure else "inconclusive" if has_error else "pass")


def check_update_file(execution):
    """An update becomes the live file only if no gate holds it back and it is not worse."""
    if execution.case.command != "recalibrate":
        return
    result = execution.result
    is_rejected = (
        result["verdict"] in {"fail", "inconclusive"} or result["evaluation"]["verdict"] == "worse"
    )
    names = [path.name for path in execution.output_directory.glob("recalibrator*.json")]
    assert names == ["recalibrator.rejected.json" if is_rejected else "recalibrator.json"]


def _get_expected_verdict(execution):
    case, gates = execution.case, execution.settings.get("gate", [])
    if execution.settings.get("fail_on_alarm"):
        assert execution.result["alarms"] or case.calibration == "calibrated"
        if execution.result["alarms"]:
            return "fail"
    if execution.settings.get("fail_on_finding"):
        if execution.result["subgroups"] or execution.result["trends"]:
            return "fail"
    elif not gates:
        return None
    if FAILING_GATE in gates:
        return "fail"
    is_loss_material = len(execution.target.patients) < len(execution.dataset.population)
    is_loss_bounded = any(gate.startswith("rows_dropped") for gate in gates)
    return "inconclusive" if is_loss_material and not is_loss_bounded else "pass"


def _get_titles(execution):
    titles = {"report.md": re.search(r"^#.*", execution.read_output("report.md"), re.MULTILINE)[0]}
    if execution.settings.get("plots", True):
        page = execution.read_output("report.html")
        titles["report.html"] = re.search(r"<h1.*?</h1>", page, re.DOTALL)[0]
    return titles | {"The terminal": execution.process.stdout.splitlines()[0]}
