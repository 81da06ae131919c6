"""Simulated files for layout_study.py, written without reference to the detectors."""
