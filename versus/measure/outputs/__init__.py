"""Measures how far two builds' outputs are apart. The outputs stay on disk; only the gaps are kept."""
