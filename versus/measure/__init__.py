"""Takes samples: their order, retries and time-outs. It is handed the rule for stopping, and never judges."""
