"""Reads a builder configuration back: the settings that the program gave it, its profiles, and its calibration."""

import contextlib
from typing import Any, Dict, Iterator, List, Optional, Sequence, Set

from .. import trt_settings
from ..journal import Json
from ..trt_types import inputs_of, name_of
from . import spool

_READ_BACK = {
    *(attribute for _, attribute in (*trt_settings.NUMBERS.values(), *trt_settings.CHOICES.values())),
    *("flags", "set_flag", "set_preview_feature", "set_tactic_sources", "max_workspace_size", "int8_calibrator"),
    *("set_timing_cache", "set_compute_capability", "num_compute_capabilities"),
}
_CHANGE_NO_ENGINE = {
    *("progress_monitor", "profile_stream", "error_recorder", "gpu_allocator", "set_calibration_profile"),
    # The parser makes networks with an explicit batch, which ignore this.
    "max_batch_size",
}


class Given:
    """All that a program was seen to give one builder configuration, or one builder."""

    def __init__(self) -> None:
        self.names: Set[str] = set()
        """The properties that were set and the methods that were called, and the names of previews that were set."""
        self.others: Dict[str, str] = {}
        """Each setting that a review has no key for, as the program wrote it."""
        self.profiles: List[Any] = []
        self.cache_source: Optional[Json] = None
        """The bytes from which the timing cache was made, if it was not empty."""
        self.calibration: Optional[Json] = None

    def note(self, owner: Any, name: str, values: Sequence[Any]) -> None:
        """Takes in one change, just before it is made."""
        self.names.add(name)
        if name == "set_preview_feature":
            self.names.add(name_of(values[0]))
        is_workspace = name == "set_memory_pool_limit" and name_of(values[0]) == "WORKSPACE"
        if is_workspace:
            self.names.add("max_workspace_size")
        if is_workspace or name in _READ_BACK or name in _CHANGE_NO_ENGINE:
            return
        if name.startswith("set_"):
            call = f"{name}({', '.join(map(_shown, values))})"
            self.others[call] = call
        elif _shown(getattr(owner, name)) != _shown(values[0]):
            self.others[name] = f"{name} = {_shown(values[0])}"


def _shown(value: Any) -> str:
    """A value as a program would write it. An object is shown by its class, since its address tells nothing."""
    if hasattr(type(value), "__members__") or isinstance(value, (bool, int, float, str, list, type(None))):
        return str(value)
    return type(value).__name__


@contextlib.contextmanager
def silenced(trt: Any, builder: Any) -> Iterator[None]:
    """Keeps TensorRT's own logger quiet, since some releases warn whenever a deprecated setting is read."""
    logger = getattr(builder, "logger", None)
    if not isinstance(logger, trt.Logger) or not hasattr(logger, "min_severity"):
        yield
        return
    severity = logger.min_severity
    logger.min_severity = trt.Logger.INTERNAL_ERROR
    try:
        yield
    finally:
        logger.min_severity = severity


def settings_of(trt: Any, builder: Any, config: Any, given: Given) -> Json:
    """The settings that differ from the release's defaults, or that the program set to them.

    One that it set to its default matters too, since the next release may have another.
    """
    fresh = builder.create_builder_config()
    now, defaults = trt_settings.read(trt, builder, config), trt_settings.read(trt, builder, fresh)
    defaults["threads"] = 1
    settings: Json = {}
    for name, (_, attribute) in trt_settings.NUMBERS.items():
        is_given = now[name] != defaults[name] or attribute in given.names
        # A negative number asks the builder to choose.
        if is_given and now[name] is not None and now[name] >= 0:
            settings[name] = now[name]
    for name, (_, attribute) in trt_settings.CHOICES.items():
        if attribute in given.names and getattr(config, attribute) != getattr(fresh, attribute):
            settings[name] = name_of(getattr(config, attribute))
    for kind in ("previews", "tactics", "flags"):
        is_whole = kind == "tactics" and "set_tactic_sources" in given.names
        settings[kind] = {}
        for name, is_on in now[kind].items():
            if is_on != defaults[kind][name] or is_whole or (kind == "previews" and name in given.names):
                settings[kind][name] = is_on
    if now["workspace"] != defaults["workspace"] or "max_workspace_size" in given.names:
        settings["workspace"] = now["workspace"]
    settings["compute_capability"] = now["compute_capability"] or None
    if getattr(config, "num_compute_capabilities", 0) > 1:
        given.others["compute capabilities"] = f"num_compute_capabilities = {config.num_compute_capabilities}"
    return settings


def profiles_of(network: Any, given: Given) -> List[Json]:
    """Each optimization profile's minimum, optimum and maximum, by input. A shape tensor has its values there."""
    profiles = []
    for profile in given.profiles:
        sizes = {}
        for tensor in inputs_of(network):
            if tensor.is_shape_tensor:
                sizes[tensor.name] = [list(values) for values in profile.get_shape_input(tensor.name)]
            elif -1 in tuple(tensor.shape):
                sizes[tensor.name] = [list(shape) for shape in profile.get_shape(tensor.name)]
        profiles.append({name: ends for name, ends in sizes.items() if ends})
    return profiles


@contextlib.contextmanager
def calibration_watched(config: Any, given: Given) -> Iterator[None]:
    """Keeps the INT8 calibration cache that the builder reads from the program's calibrator, or writes to it."""
    calibrator = getattr(config, "int8_calibrator", None)
    if not hasattr(calibrator, "__dict__"):
        yield
        return

    def keep(cache: Any) -> Any:
        with spool.guarded("keeping the calibration cache"):
            if cache is not None and len(cache):
                given.calibration = spool.content(cache, keeps_a_copy=True)
        return cache

    own = dict(vars(calibrator))
    read, write = calibrator.read_calibration_cache, calibrator.write_calibration_cache  # type: ignore[union-attr]
    vars(calibrator).update(read_calibration_cache=lambda: keep(read()))
    vars(calibrator).update(write_calibration_cache=lambda cache: write(keep(cache)))
    try:
        yield
    finally:
        for name in ("read_calibration_cache", "write_calibration_cache"):
            del vars(calibrator)[name]
            if name in own:
                vars(calibrator)[name] = own[name]
