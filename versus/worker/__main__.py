"""The worker process, which serves one request: `python -m versus_worker REQUEST_FILE JOURNAL_DESCRIPTOR`."""

import importlib
import importlib.util
import json
import os
import sys
import traceback
from typing import Any

from .journal import Journal, Json, Refused, Unsupported
from .process import flush_output

MODULES = (("tensorrt", "tensorrt"), ("rtx", "tensorrt_rtx"), ("ort", "onnxruntime"))


def import_product(request: Json) -> Any:
    """Imports TensorRT, TensorRT-RTX or ONNX Runtime, as the request's `product` says.

    If the request names no product, the first one that is installed is imported, and its name is put in the request.
    """
    wanted = [(product, module) for product, module in MODULES if request["product"] in (None, product)]
    for product, module in wanted:
        if importlib.util.find_spec(module):
            request["product"] = product
            return importlib.import_module(module)
    raise Refused(f"{sys.executable} cannot import " + " or ".join(module for _, module in wanted))


def serve(request: Json, journal: Journal) -> None:
    """Calls the function that the request's `action` names, in the module that drives the request's product."""
    with journal.stage("import"):
        library = import_product(request)
    if request["product"] == "ort":
        adapter_name = "ort"
    elif request["action"] == "infer":
        adapter_name = "trt_infer"
    elif request["action"] in ("probe", "describe"):
        adapter_name = "trt_file"
    else:
        adapter_name = "trt_build"
    adapter = importlib.import_module("." + adapter_name, __package__)
    action = getattr(adapter, request["action"])
    action(library, request, journal)


def main() -> None:
    """Serves the request, writes to the journal how it ended, and exits without freeing anything."""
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
        message = f"{type(error).__name__}: {error}"
        if isinstance(error, OSError):
            # No product raises an OSError for a model. It comes from our own files, however it is worded.
            journal.write(end="disk", error=message)
        else:
            journal.write(end="raised", error=message)
    flush_output()
    # Tearing an engine down can crash or take seconds, and says nothing about the build.
    os._exit(0)


main()
