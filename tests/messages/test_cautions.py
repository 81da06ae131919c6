"""Cautions about the sample."""

from scipy.special import logit

import calcheck
from tests.support import list_codes, simulate


def test_few_events_and_a_wrong_scale_get_warnings():
    outcome, risk = simulate(60)
    assert "few_events" in list_codes(calcheck.assess(outcome, risk).notes)
    assert "scale_doubtful" in list_codes(calcheck.assess(outcome, risk, scale="percent").notes)
    assert "scale_doubtful" in list_codes(calcheck.assess(outcome, risk, scale="logit").notes)
    assert "scale_doubtful" not in list_codes(
        calcheck.assess(outcome, logit(risk), scale="logit").notes
    )
