"""Achieved interval widths against the user's targets."""

import pytest

import calcheck
from tests.support import FLCHAIN, get_interval_width


def test_assess_reports_achieved_widths_and_additional_patients():
    assert calcheck.assess(data=FLCHAIN).precision == []
    result = calcheck.assess(data=FLCHAIN, oe_width=0.2, slope_width=0.1)
    ratio, slope = result.precision
    assert (ratio.more_patients, slope.width) == (0, get_interval_width(result.metrics.slope))
    assert slope.more_patients == pytest.approx(3 * result.n, rel=0.05)
