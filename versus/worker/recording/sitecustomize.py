"""Python imports this at start-up, from the folder that `versus init --record` puts first in PYTHONPATH.

It starts the recorder, takes that folder off the path, and hands over to any `sitecustomize` that it has hidden.
Every Python that the command starts will read it, so it has only syntax that Python 2 knows too.
"""

import importlib
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_OLDEST_PYTHON = (3, 6)

if sys.version_info >= _OLDEST_PYTHON:
    importlib.import_module("versus_worker.recording.start").install()
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
_ours = sys.modules.pop("sitecustomize")
try:
    importlib.import_module("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    # Python expects the module that it was importing to be there afterwards.
    sys.modules.setdefault("sitecustomize", _ours)
