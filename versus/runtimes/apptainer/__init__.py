"""Targets in Apptainer, which clusters have in place of Docker."""
