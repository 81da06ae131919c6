"""The map from a manuscript to the items of TRIPOD+AI (Collins et al. 2024, BMJ 385:e078378)."""

from typing import NamedTuple

from calcheck.output.document import TextTable
from calcheck.output.manuscript.model import Manuscript
from calcheck.output.manuscript.study import StudyResult
from calcheck.settings.names import format_setting

_CAPTION = "TRIPOD+AI items (Collins et al. 2024): what this file supplies, and what you must add"
_AUTHOR_ONLY = "Author only"


class _Item(NamedTuple):
    """An item's `number`, its `topic`, and what the author adds when the file supplies a part."""

    number: str
    topic: str
    remainder: str = ""


_ITEMS = {
    "Title, abstract and introduction": [
        _Item("1", "Title with the study type, population and outcome"),
        _Item("2", "Abstract"),
        _Item("3a", "Clinical background, and existing models"),
        _Item("3b", "Whom the model is for, and its use in care"),
        _Item("3c", "Known inequalities in health"),
        _Item("4", "Aims"),
    ],
    "Methods": [
        _Item("5a", "Origin of the data, and how representative they are"),
        _Item("5b", "Dates of recruitment and follow-up"),
        _Item("6a", "Setting and centres", "The level of care; the centres' number and location"),
        _Item("6b", "Eligibility"),
        _Item("6c", "Treatments, and how they were handled"),
        _Item("7", "Cleaning and checking of the data"),
        _Item("8a", "Outcome and horizon", "Why it was chosen; how and when it was ascertained"),
        _Item("8b", "Who judged a subjective outcome"),
        _Item("8c", "Blinding of the outcome's assessors"),
        _Item("9b", "Definition and measurement of the predictors"),
        _Item("9c", "Who judged subjective predictors"),
        _Item("10", "Justification of the sample size"),
        _Item("11", "Missing data", "Why values were missing; how any were imputed"),
        _Item("12d", "Methods for variation between clusters"),
        _Item("12e", "Measures and plots of performance", "Why they were chosen"),
        _Item("12f", "Methods of updating"),
        _Item("12g", "How the predictions were computed"),
        _Item("13", "Any correction for class imbalance"),
        _Item("14", "Approach to fairness"),
        _Item("16", "How these data differ from the development data"),
        _Item("17", "Ethics approval and consent"),
    ],
    "Open science, and patient involvement": [
        _Item("18a", "Funding"),
        _Item("18b", "Competing interests"),
        _Item("18c", "Access to the protocol"),
        _Item("18d", "Registration"),
        _Item("18e", "Access to the data"),
        _Item("18f", "Access to the analysis code"),
        _Item("19", "Involvement of patients and the public"),
    ],
    "Results": [
        _Item("20a", "Flow of participants", "Exclusions before the data file; any follow-up time"),
        _Item("20b", "Characteristics", "Dates, treatments, and differences by source or group"),
        _Item("20c", "Characteristics beside those of the development data"),
        _Item("21", "Participants and events in each analysis"),
        _Item("23a", "Performance with intervals, also in subgroups", "Any other key subgroups"),
        _Item("23b", "Variation in performance between clusters"),
        _Item("24", "The updated model, and its performance"),
    ],
    "Discussion": [
        _Item("25", "Interpretation, including fairness"),
        _Item("26", "Limitations"),
        _Item("27c", "Further research"),
    ],
    "Only for a study that also develops a model": [
        _Item("9a", "Choice of candidate predictors"),
        _Item("12a", "Use and partition of the data"),
        _Item("12b", "Coding of the predictors"),
        _Item("12c", "Model type, model building and internal validation"),
        _Item("15", "The model's output, and any thresholds"),
        _Item("22", "The full model"),
        _Item("27a", "Poor or missing inputs when the model is in use"),
        _Item("27b", "What users must do and know"),
    ],
}
_OTHER_FIGURES = ("flow", "mapping", "policies")  # These show no performance.
_SETTING_BY_ITEM = {"6a": "setting", "8a": "outcome_definition", "20b": "describe"}
_CONDITIONAL_ITEMS = ("12d", "12f", "23b", "24")  # These apply only if the analysis was done.


def build_tripod_table(result: StudyResult, manuscript: Manuscript) -> TextTable:
    """Return each item with its location in the `manuscript` of `result`, and what it lacks."""
    locations = _locate_items(result, manuscript)
    rows = []
    for section, items in _ITEMS.items():
        rows.append([section])
        for item in items:
            if location := ", ".join(locations.get(item.number, [])):
                cells = [location, item.remainder or "Nothing"]
            elif item.number in _CONDITIONAL_ITEMS:
                cells = ["Not in this run", "Only if it was done"]
            elif setting := _SETTING_BY_ITEM.get(item.number):
                cells = ["No", f"All of it; {format_setting(setting)} supplies a part"]
            else:
                cells = ["No", _AUTHOR_ONLY]
            rows.append([item.number, item.topic, *cells])
    return TextTable(["Item", "Topic", "In this file", "The author adds"], rows, _CAPTION)


def _locate_items(result: StudyResult, manuscript: Manuscript) -> dict[str, list[str]]:
    """Return the parts of `manuscript` that supply each item, by its number."""

    def list_tables(*kinds: str) -> list[str]:
        return [table.label for table in manuscript.tables if table.kind in kinds]

    def list_methods(condition: object) -> list[str]:
        return ["Methods"] if condition else []

    performance = list_tables("performance", "comparison", "thresholds", "subgroups")
    figures = [figure.label for figure in manuscript.figures if figure.name not in _OTHER_FIGURES]
    flow_figures = [figure.label for figure in manuscript.figures if figure.name == "flow"]
    is_update = result.command == "recalibrate"
    return {
        "6a": list_methods(result.context.setting),
        "8a": list_methods(result.context.outcome_definition),
        "11": [*list_methods(result.input.imputations), *list_tables("flow")],
        "12d": list_methods(list_tables("centres")),
        "12e": list_methods(performance),
        "12f": list_methods(is_update),
        "12g": list_methods(result.input.model),
        "20a": ["Results", *list_tables("flow"), *flow_figures],
        "20b": list_tables("characteristics"),
        "21": ["Results", *list_tables("flow", "subgroups")],
        "23a": [*performance, *figures] if performance else [],
        "23b": list_tables("centres"),
        "24": ["Results", *list_tables("update", "performance")] if is_update else [],
    }
