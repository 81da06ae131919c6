"""The paragraph for a protocol."""

import json

FLAGS = ["samplesize", "--lp-normal", "-2.5", "1.2", "--threshold=0.1", "--no-plots"]


def test_paragraph_states_assumptions_targets_and_size(run_cli):
    result = json.loads(run_cli(*FLAGS, "--slope-width=0.3", "--json").stdout)
    for fragment in (
        "mean -2.5 and SD 1.2",
        "0.3 for the calibration slope",
        "at a threshold of 10%",
        f"requires {result['n']:,} patients (about {result['events']:,} events)",
        "Stat Med 40:4230",
    ):
        assert fragment in result["protocol"]


def test_a_planned_size_is_printed_with_its_widths(run_cli):
    printed = " ".join(run_cli(*FLAGS, "--n=500").stdout.split())
    assert "The planned 500 patients" in printed.partition("For a protocol")[2]
