"""One request in, one result out: `python -m versus_worker REQUEST_FILE JOURNAL_DESCRIPTOR`."""

import ctypes
import importlib
import importlib.util
import json
import os
import sys
import traceback
from typing import Any

from .journal import Journal, Json, Refused, Unsupported

MODULES = (("tensorrt", "tensorrt"), ("rtx", "tensorrt_rtx"), ("ort", "onnxruntime"))


def import_product(request: Json) -> Any:
    """Imports the product asked for, or else the first that is installed, and names it in the request."""
    wanted = [(product, module) for product, module in MODULES if request["product"] in (None, product)]
    for product, module in wanted:
        if importlib.util.find_spec(module):
            request["product"] = product
            return importlib.import_module(module)
    raise Refused(f"{sys.executable} cannot import " + " or ".join(module for _, module in wanted))


def serve(request: Json, journal: Journal) -> None:
    with journal.stage("import"):
        library = import_product(request)
    adapter = "trt_infer" if request["action"] == "infer" else "trt_build"
    if request["product"] == "ort":
        adapter = "ort"
    getattr(importlib.import_module("." + adapter, __package__), request["action"])(library, request, journal)


def main() -> None:
    journal = Journal(int(sys.argv[2]))
    with open(sys.argv[1]) as file:
        request = json.load(file)
    try:
        serve(request, journal)
        journal.write(end="ok")
    except Unsupported as error:
        journal.write(end="unsupported", error=str(error))
    except Refused as error:
        journal.write(end="refused", error=str(error))
    except Exception as error:
        traceback.print_exc()
        # No product raises an OSError for a model. It comes from our own files, however it is worded.
        disk = isinstance(error, OSError)
        journal.write(end="disk" if disk else "raised", error=f"{type(error).__name__}: {error}")
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)
    # Tearing an engine down can crash or take seconds, and says nothing about the build.
    os._exit(0)


main()
