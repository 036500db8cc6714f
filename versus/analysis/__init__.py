"""Samples in; comparisons, verdicts and notes out. Pure functions, with no I/O and no English."""
