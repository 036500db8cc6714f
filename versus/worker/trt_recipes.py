"""Builds an engine from a recipe, which is the table that `build.py` or a ticket's `repro.py` has for one model.

A recipe has `onnx`, `settings` and `profiles`. It may have `calibration`, `makes_up_ranges` and `needs_profile`.
"""

import time
from typing import Any, NamedTuple, Sequence

from . import timing_cache, trt_engine, trt_settings
from .journal import Json, Unsupported
from .lifetime import keep, kept_count, release_since


class Built(NamedTuple):
    """A serialized engine, with the builder configuration that made it and the seconds that the build call took."""

    plan: Any
    config: Any
    seconds: float
    is_warm: bool


class RecipeBuilder:
    """Builds any number of recipes that need the same plugin libraries. A process can have only one of these."""

    def __init__(self, trt: Any, plugins: Sequence[str], verbose: bool) -> None:
        self._trt = trt
        self._product = "tensorrt"
        if trt.__name__ == "tensorrt_rtx":
            self._product = "rtx"
        self.logger = trt_engine.start(trt, {"plugins": plugins, "verbose": verbose})
        self._first_builder: Any = None
        """This builder is never freed, so that the libraries which it took seconds to load stay loaded."""
        self._lasting = kept_count()

    def build(self, recipe: Json, caches: Sequence[str]) -> Built:
        """Builds a recipe from the first of the timing `caches` that TensorRT takes here, or else cold."""
        trt, request = self._trt, self._request_for(recipe)
        # A used builder would keep its number of threads, and number the network in the engine's name.
        builder = keep(trt.Builder(self.logger))
        if self._first_builder is None:
            self._first_builder = builder
        network, parser = trt_engine.parse(trt, builder, self.logger, request)
        config = trt_settings.new_config(trt, builder, network, parser, request, report=lambda **_: None)
        is_warm = any(timing_cache.attach_saved(config, path) for path in caches)
        if not is_warm:
            self._prepare_cold_build(config, request["settings"])
        calibrator = trt_engine.set_int8_scales(trt, network, config, request)
        began = time.perf_counter()
        plan = trt_engine.build_plan(builder, network, config, calibrator)
        return Built(plan, config, time.perf_counter() - began, is_warm)

    def free_builds(self) -> None:
        """Frees the networks, weights and engines of the builds so far. The caller must hold none of them."""
        release_since(self._lasting)

    def _request_for(self, recipe: Json) -> Json:
        """The recipe in the form in which a measured build is asked for."""
        settings = trt_settings.default_settings()
        for name, value in recipe["settings"].items():
            if name not in settings:
                raise Unsupported(f"there is no setting {name}; the settings are {', '.join(sorted(settings))}")
            settings[name] = value
        return {
            "product": self._product,
            "model": recipe["onnx"],
            "settings": settings,
            "profiles": recipe["profiles"],
            "needs_profile": recipe.get("needs_profile", False),
            "calibration": recipe.get("calibration"),
            "makes_up_ranges": recipe.get("makes_up_ranges", False),
            "prime": False,
        }

    def _prepare_cold_build(self, config: Any, settings: Json) -> None:
        """Gives the builder an empty timing cache, as a measured build has, and lets it miss that cache."""
        flags = dict(settings["flags"])
        if settings["warm_cache"] and flags.pop("ERROR_ON_TIMING_CACHE_MISS", False):
            config.clear_flag(self._trt.BuilderFlag.ERROR_ON_TIMING_CACHE_MISS)
        if self._product == "tensorrt":
            timing_cache.attach_to_cold_build(config, dict(settings, flags=flags))
