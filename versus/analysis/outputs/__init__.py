"""Judges the outputs of a case, from the gaps that were recorded."""
