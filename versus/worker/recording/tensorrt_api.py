"""Watches TensorRT's Python API: which model each network was parsed from, and with which settings it is built."""

import contextlib
import functools
import os
import weakref
from typing import Any, Callable, Dict, List, Optional, Sequence

from .. import trt_settings
from ..journal import Json
from ..trt_types import members
from . import builder_config, network, spool
from .builder_config import Given
from .network import Parsed
from .patching import around, on_changes

_After = Optional[Callable[[Any], None]]
_BUILDS = ("build_serialized_network", "build_serialized_network_to_stream", "build_engine", "build_engine_with_config")
_PARSES_BYTES = ("parse", "parse_with_weight_descriptors", "supports_model", "supports_model_v2", "load_model_proto")


def watch(trt: Any) -> None:
    """Starts to record the builds of this module. Several of TensorRT's modules offer the same classes."""
    if hasattr(trt, "Builder") and "_is_recorded" not in vars(trt.Builder):
        trt.Builder._is_recorded = True
        spool.watch_files()
        _Watcher(trt).patch()
        spool.write("imported")


class _Watcher:
    """Follows the objects of one process. It holds none of TensorRT's alive, so they end when they always did."""

    def __init__(self, trt: Any) -> None:
        self._trt = trt
        self._networks: Any = weakref.WeakKeyDictionary()
        """The network of each parser, by a weak reference."""
        self._parsed: Any = weakref.WeakKeyDictionary()
        self._given: Any = weakref.WeakKeyDictionary()
        self._caches: Any = weakref.WeakKeyDictionary()
        """The bytes from which each timing cache was made."""
        self._engines: Any = weakref.WeakKeyDictionary()
        """The number of the build that made each engine, which may be saved only after later builds."""
        self._latest: Optional[Parsed] = None
        """The network that was parsed last. A layer does not know its network, so its changes are put down to this."""
        self._python_plugins: List[str] = []
        self._builds = 0

    def patch(self) -> None:
        trt = self._trt
        around(trt.Builder, "__init__", lambda *_: spool.write("builder"))
        for name in (*_BUILDS, "build_cuda_engine"):
            around(trt.Builder, name, self._before_build, ("network", "config"))
        for owner in (trt.Builder, trt.IBuilderConfig):
            on_changes(owner, lambda thing, name, values: self._given_to(thing).note(thing, name, values))
        around(trt.IBuilderConfig, "add_optimization_profile", self._before_profile)
        around(trt.IBuilderConfig, "create_timing_cache", self._before_cache)
        around(trt.IBuilderConfig, "set_timing_cache", self._before_use_of_cache, ("cache",))
        around(getattr(trt, "ITimingCache", None), "serialize", lambda *_: self._after_saving_cache)
        around(getattr(trt, "ICudaEngine", None), "serialize", self._before_saving_engine)
        around(getattr(trt, "IPluginRegistry", None), "register_creator", self._before_plugin)

        around(trt.OnnxParser, "__init__", self._before_parser, ("network",))
        around(trt.OnnxParser, "parse_from_file", self._before_file)
        for name in _PARSES_BYTES:
            around(trt.OnnxParser, name, self._before_bytes, ("model", "path"))
        around(trt.OnnxParser, "parse_model_proto", self._before_loaded_model)
        around(trt.OnnxParser, "load_initializer", lambda *_: self._note_edit(None, "load_initializer", ()))
        for name, kind in list(vars(trt).items()):
            is_of_a_network = name in ("INetworkDefinition", "ITensor", "IAttention") or name.endswith("Layer")
            if is_of_a_network and isinstance(kind, type) and kind.__name__ == name:
                on_changes(kind, self._note_edit)

    def _given_to(self, owner: Any) -> Given:
        given: Given = self._given.setdefault(owner, Given())
        return given

    def _before_profile(self, config: Any, arguments: Sequence[Any]) -> None:
        self._given_to(config).profiles.append(arguments[0])

    def _before_cache(self, config: Any, arguments: Sequence[Any]) -> _After:
        if not len(arguments[0]):
            return None
        source = spool.content(arguments[0])

        def after(cache: Any) -> None:
            if cache is not None:
                self._caches[cache] = source

        return after

    def _before_use_of_cache(self, config: Any, arguments: Sequence[Any]) -> None:
        self._given_to(config).cache_source = self._caches.get(arguments[0])

    def _after_saving_cache(self, saved: Any) -> None:
        if saved is not None:
            spool.write("cache", build=self._builds, content=spool.content(saved))

    def _before_saving_engine(self, engine: Any, arguments: Sequence[Any]) -> _After:
        # An engine that was loaded from a plan is put down to the latest build.
        return functools.partial(self._after_saving_engine, self._engines.get(engine, self._builds))

    def _after_saving_engine(self, build: int, saved: Any) -> None:
        if saved is not None:
            spool.write("engine", build=build, content=spool.content(saved))

    def _before_plugin(self, registry: Any, arguments: Sequence[Any]) -> None:
        self._python_plugins.append(str(arguments[0].name))

    def _before_parser(self, parser: Any, arguments: Sequence[Any]) -> None:
        self._networks[parser] = weakref.ref(arguments[0])

    def _before_file(self, parser: Any, arguments: Sequence[Any]) -> _After:
        path = os.path.abspath(os.fsdecode(arguments[0]))
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            return self._before_bytes(parser, [file.read(), path])

    def _before_bytes(self, parser: Any, arguments: Sequence[Any]) -> _After:
        model = spool.content(arguments[0], keeps_a_copy=True)
        # The path that goes with the bytes says where their external data is.
        if len(arguments) > 1 and arguments[1]:
            model["paths"].insert(0, os.path.abspath(os.fsdecode(arguments[1])))
        return self._after_parsing(parser, model, had_layers=self._networks[parser]().num_layers > 0)

    def _before_loaded_model(self, parser: Any, arguments: Sequence[Any]) -> _After:
        loaded = self._parsed[self._networks[parser]()]
        return self._after_parsing(parser, loaded.model, had_layers=False, edits=loaded.edits)

    def _after_parsing(self, parser: Any, model: Json, had_layers: bool, edits: Sequence[str] = ()) -> _After:
        def after(_: Any) -> None:
            trt, parsed_network = self._trt, self._networks[parser]()
            flags = trt_settings.parser_flags(trt, parser)
            self._latest = self._parsed[parsed_network] = Parsed(parsed_network, model, flags, had_layers)
            self._latest.edits += edits

        return after

    def _note_edit(self, thing: Any, name: str, values: Sequence[Any]) -> None:
        if self._latest and name not in network.UNDERSTOOD:
            self._latest.edits.append(f"{type(thing).__name__}.{name} after parsing".replace("NoneType.", ""))

    def _before_build(self, builder: Any, arguments: Sequence[Any]) -> _After:
        self._builds += 1
        event: Json = {"build": self._builds, "origin": spool.caller(), "version": self._trt.__version__}
        parsed = self._parsed.get(arguments[0])
        if parsed is None or len(arguments) < 2:
            spool.write("unparsed", has_config=len(arguments) > 1, **event)
            return None
        built_network, config = arguments[:2]
        given = self._given_to(config)
        with builder_config.silenced(self._trt, builder):
            event.update(self._read_back(builder, built_network, config, parsed))
        # It is written now, so that a build which crashes the process is not lost.
        spool.write("build", **event)
        watching = contextlib.ExitStack()
        watching.enter_context(builder_config.calibration_watched(config, given))

        def after(result: Any) -> None:
            watching.close()
            spool.write("built", build=event["build"], is_ok=bool(result is not None), calibration=given.calibration)
            if isinstance(result, getattr(self._trt, "IHostMemory", ())):
                self._after_saving_engine(event["build"], result)
            elif isinstance(result, getattr(self._trt, "ICudaEngine", ())):
                self._engines[result] = event["build"]

        return after

    def _read_back(self, builder: Any, built_network: Any, config: Any, parsed: Parsed) -> Dict[str, Any]:
        trt, given, of_builder = self._trt, self._given_to(config), self._given_to(builder)
        given.names |= of_builder.names
        changes = parsed.changes(trt, built_network)
        settings = builder_config.settings_of(trt, builder, config, given)
        settings.update(changes["settings"], parser_flags=parsed.parser_flags)
        strong = members(trt, "NetworkDefinitionCreationFlag").get("STRONGLY_TYPED")
        if strong is not None and "FP16" in members(trt, "BuilderFlag"):
            settings["strongly_typed"] = built_network.get_flag(strong)
        others = [*of_builder.others.values(), *given.others.values()]
        others += [f"the plugin {name}, which is written in Python" for name in self._python_plugins]
        return {
            "model": parsed.model,
            "settings": settings,
            "profiles": builder_config.profiles_of(built_network, given),
            "fixed_shapes": changes["fixed_shapes"],
            "edits": changes["edits"],
            "others": others,
            "timing_cache": given.cache_source,
            "has_calibrator": getattr(config, "int8_calibrator", None) is not None,
            "libraries": spool.loaded_libraries(),
            "variables": spool.variables_that_matter(os.environ),
        }
