"""Calibration curves and their uncertainty."""
