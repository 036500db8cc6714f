"""Samples in; comparisons, verdicts and explanations out. Pure functions, with no I/O."""
