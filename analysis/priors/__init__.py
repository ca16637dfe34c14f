"""Estimation of a prior from transmission chains, and experiment planning."""
