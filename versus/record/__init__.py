"""`versus init --record`: runs a build command unchanged, and drafts a model for each engine that it builds.

`command` runs it, and `processes` watches what it starts. Python's builds are noted from inside, by
`versus.worker.recording`, and read by `events`. `findings` puts both together for `versus.init` to write.
"""
