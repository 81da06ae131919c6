"""The minimum group sizes of the disclosure pass. Estimation can skip smaller groups."""

from calcheck.stats.risk_groups import MIN_GROUP_PATIENT_COUNT

MIN_PATIENT_COUNT = MIN_GROUP_PATIENT_COUNT
"""Fewer patients support no estimate, and their figures would be their own records."""

MIN_CURVE_PATIENT_COUNT = 20
"""A curve or histogram of fewer patients could be read back into their records."""
