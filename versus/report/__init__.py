"""Templates and small exporters, one per format. Nothing here computes statistics."""
