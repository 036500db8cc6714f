"""Capabilities × models × settings → the builds to make and the comparisons to draw. No I/O."""
