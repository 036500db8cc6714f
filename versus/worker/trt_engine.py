"""The steps from an ONNX file to an engine. A measured build, `build.py` and a ticket's `repro.py` all take them."""

import ctypes
import os
from typing import Any, Tuple

from . import calibration, trt_settings
from .journal import Json, Refused, Unsupported
from .lifetime import keep


def start(trt: Any, request: Json) -> Any:
    """Loads the plugins and returns a logger. It is the built-in logger, the only kind that every release has."""
    logger = keep(trt.Logger(trt.Logger.VERBOSE if request["verbose"] else trt.Logger.WARNING))
    trt.init_libnvinfer_plugins(logger, "")
    for path in request["plugins"]:
        try:
            # Python 3.13 takes no bytes here. The round trip keeps a name in UTF-8 under the C locale of old images.
            library = ctypes.CDLL(os.fsdecode(path.encode()), ctypes.RTLD_GLOBAL)
        except OSError as error:
            raise Unsupported(f"a plugin library does not load: {error}; give this target one built for it") from None
        # Such a library does not register its plugins as it loads, but waits for the registry to ask.
        if hasattr(library, "getCreators") or hasattr(library, "getPluginCreators"):
            registry = trt.get_plugin_registry()
            if hasattr(registry, "load_library"):
                registry.load_library(path)
    return logger


def parse(trt: Any, builder: Any, logger: Any, request: Json) -> Tuple[Any, Any]:
    """Parses the request's ONNX file, and returns the network and its parser. Raises Refused with the first error."""
    network = trt_settings.new_network(trt, builder, request)
    parser = trt_settings.new_parser(trt, network, logger, request["settings"])
    if hasattr(parser, "parse_from_file"):
        parsed = parser.parse_from_file(request["model"])
    else:
        with open(request["model"].encode(), "rb") as file:
            parsed = parser.parse(file.read())
    if parsed:
        return network, parser
    if parser.num_errors:
        raise Refused(parser.get_error(0).desc())
    raise Refused("")


def set_int8_scales(trt: Any, network: Any, config: Any, request: Json) -> Any:
    """Gives the build the request's calibration cache or made-up ranges. Returns the calibrator, if there is one."""
    calibrator = None
    if request["calibration"]:
        calibrator = keep(calibration.from_cache(trt, request["calibration"]))
        config.int8_calibrator = calibrator
    if request["makes_up_ranges"]:
        calibration.make_up_ranges(network)
    return calibrator


def build_plan(builder: Any, network: Any, config: Any, calibrator: Any) -> Any:
    """Builds the engine, and returns it serialized. Raises if the build fails, or ignores the calibration cache."""
    if hasattr(builder, "build_serialized_network"):
        plan = keep(builder.build_serialized_network(network, config))
    else:
        engine = keep(builder.build_engine(network, config))
        plan = None
        if engine is not None:
            plan = keep(engine.serialize())
    if calibrator and (calibrator.was_asked_for_data or (plan is not None and not calibrator.was_read)):
        raise Unsupported(
            "this release did not take the calibration cache: give it one that it wrote itself, "
            "with calibration under by_target in a review file"
        )
    if plan is None:
        raise Refused("")
    return plan


def load(runtime: Any, plan: Any) -> Any:
    """Makes an engine of a serialized one. Raises Refused if the runtime does not take it."""
    engine = keep(runtime.deserialize_cuda_engine(plan))
    if engine is None:
        raise Refused("")
    return engine


def save(memory: Any, path: str) -> None:
    """Writes a serialized engine or timing cache to a file, and waits until it is on the disk."""
    with open(path.encode(), "wb") as file:
        file.write(memory)
        file.flush()
        os.fsync(file.fileno())
