"""Benchmarks and simulation studies."""
