"""Parses, calls and prints. The only place that exits or draws progress."""
