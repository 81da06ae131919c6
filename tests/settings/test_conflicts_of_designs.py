"""Settings that contradict a survey design or held-out centres."""

import pytest

from tests.support import simulate, write_csv


@pytest.mark.parametrize(
    ("command", "flags", "expected"),
    [
        ("recalibrate", "--leave-centre-out", "add --centre"),
        ("recalibrate", "--leave-centre-out --centre site --test new.csv", "with --test"),
        ("assess", "--strata region --count patients", "with --count"),
        ("assess", "--psu town --population-prevalence 0.1", "with --population-prevalence"),
        ("monitor", "--psu town", "cannot allow for a survey design"),
        ("assess", "--figure-width 500 --dpi 1200", "pixels wide"),
    ],
)
def test_conflicting_settings_are_refused(command, flags, expected, run_refused):
    outcome, risk = simulate(50)
    path = write_csv(outcome=outcome, risk=risk)
    assert expected in run_refused(path, *flags.split(), command=command)
