"""The tables, headline and figure of the alerts of early-warning scores."""

from dataclasses import replace
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import calcheck
from calcheck.messages.alerts import describe_alerts
from calcheck.output.sections.alerts import iter_model_alert_sections
from calcheck.results.alerts import AlertCurve
from calcheck.stats.estimate import Estimate
from tests.support import ROOT

SCORES = ROOT / "sample_data/sepsis_scores.csv"
SETTINGS = {
    "outcomes": str(ROOT / "sample_data/sepsis_events.csv"),
    "join": "stay_id",
    "id": "patient_id",
    "time": "scored_at",
    "event_time": "onset",
    "within": "12h",
    "snooze": "8h",
    "draws": 100,
}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]


@pytest.fixture(scope="module")
def result():
    models = ["risk", "risk_new"]
    return calcheck.assess(data=SCORES, prediction=models, threshold=0.1, by="ward", **SETTINGS)


def test_the_headline_states_the_best_models_alerts(result):
    (entry,) = result.models[1].alerts
    # pandas finds a score of at least 0.1 before 55 of the 74 events.
    assert (
        f"'risk_new' catches 74% of events, a median of {entry.median_lead_hours.estimate:.1f} "
        f"hours ahead, with {entry.alerts_per_100_days.estimate:.0f} alerts per 100 patient-days, "
        f"of which {entry.ppv.estimate:.0%} are true"
    ) in " ".join(result.headline)


def test_the_summary_fits_a_screen_with_a_row_for_each_model(result):
    lines = result.summary().splitlines()
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 80
    rows = [line.split() for line in lines if line.startswith((" risk ", " risk_new "))]
    assert [row[1] for row in rows] == ["86", "74"]


@pytest.mark.slow
def test_both_reports_have_subgroups_differences_and_methods(result):
    result.write("out")
    for name in ("report.md", "report.html"):
        text = Path("out", name).read_text()
        assert "Alerts by ward" in text
        assert "Events caught (points) at 10%" in text
        assert "at least 8h after" in text
    assert Path("out/alerts.png").exists()


def test_the_figure_marks_each_models_threshold_in_a_callers_axes(result):
    panel = result.plot("alerts", Figure().subplots())
    points = [tuple(line.get_xydata()[0]) for line in panel.lines if line.get_marker() == "o"]
    entries = [model.alerts[0] for model in result.models]
    assert points == [(x.alerts_per_100_days.estimate, x.sensitivity.estimate) for x in entries]


def test_the_drawn_curve_passes_through_a_threshold_that_the_stored_curve_omits(result):
    model = replace(
        result.models[0],
        alert_curve=AlertCurve(threshold=[0.5], sensitivity=[0.2], alerts_per_100_days=[5]),
    )
    (entry,) = model.alerts
    line = replace(result, models=[model]).plot("alerts", Figure().subplots()).lines[0]
    expected = [[entry.alerts_per_100_days.estimate, entry.sensitivity.estimate], [5, 0.2]]
    assert line.get_xydata().tolist() == expected


def test_the_warning_on_few_events_counts_encounters():
    condition = "ward == 'medical'"
    result = calcheck.assess(
        data=SCORES, prediction="risk", threshold=0.1, where=condition, **SETTINGS
    )
    assert result.models[0].events > 400
    assert result.headline[0].startswith("Very few events among the encounters (38)")


def test_null_values_show_as_not_available(result):
    nulls = dict.fromkeys(["sensitivity", "ppv", "median_lead_hours"], Estimate())
    model = replace(result.models[0], alerts=[replace(result.models[0].alerts[0], **nulls)])
    (section,) = iter_model_alert_sections([model])
    assert section.blocks[0].rows[0].count("n/a") == 3
    assert not describe_alerts(model, "the model")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "flags", "labels"),
    [
        (
            "recalibrate",
            ["--method=intercept", "--resamples=20"],
            ["Alerts at 10%", "\n before ", "\n after "],
        ),
        ("monitor", ["--every=quarter"], ["Alerts by quarter at 10%", "catches 86% of events"]),
    ],
)
def test_other_commands_print_alerts(run_cli, command, flags, labels):
    arguments = SCORES, *FLAGS, *flags, "--prediction=risk", "--threshold=0.1", "--no-plots"
    process = run_cli(command, *arguments)
    assert process.exit_code == 0, process.output
    assert all(label in process.stdout for label in labels)
