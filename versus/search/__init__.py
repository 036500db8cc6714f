"""The search among alternatives to a case: other settings or another file for its candidate, tried one by one.

`loop` is the search itself. An `Aim` tells it what to try, in which order, and when to stop.
`cure` is the aim of `--try-remedies`, and `tune` is that of `versus tune`.
`changes`, `levers` and `alternatives` hold what can be tried, and `experience` what it did for other models.
`assessment`, `tries` and `proof` say how good an alternative turned out to be, and `choice` which one was best.
`workshop` is all that the search needs from a machine. The package itself builds and stores nothing.
"""
