"""The code that `versus init --record` runs inside the team's own Python processes.

It notes each engine that TensorRT's Python API builds, and changes nothing. Like the rest of the worker, it needs only
Python 3.6 and its standard library.
"""
