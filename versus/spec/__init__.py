"""What a run was asked to do, as typed values; and the tables of builder settings and of metrics."""
