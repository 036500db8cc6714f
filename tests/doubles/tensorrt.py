"""A test double of `tensorrt`, for the release in DOUBLE_VERSION. It refuses every name that the release lacks.

The names come from surfaces/, read from the bindings and headers; releases before 8.6 are 8.6 less what came later.
A model scripts the double with `DOUBLE{…}END` in its doc string (see tests/support/scripted_models.py), and
DOUBLE_MACHINE scripts the machine. Inference runs on the fake driver of gpu.c, whose device memory is host memory.
It runs under Python 3.6.
"""

import array
import ctypes
import enum
import json
import os
import re
import signal
import struct
import sys
import tempfile
import threading
import time
import types
import zlib

if os.environ.get("DOUBLE_DRIVER_READY") != "1":
    raise ImportError("libcuda.so.1: cannot open shared object file (the shell's start-up file was skipped)")

__version__ = os.environ["DOUBLE_VERSION"]
_RELEASE = tuple(map(int, __version__.split(".")[:2]))
_MACHINE = os.environ.get("DOUBLE_MACHINE", "")
_KERNEL_SECONDS = 1 if _MACHINE == "slow-kernel-library" else 0
_NAMED = (
    "num_io_tensors get_tensor_name get_tensor_mode get_tensor_dtype get_tensor_shape is_shape_inference_io "
    "get_tensor_location infer_shapes get_tensor_profile_shape"
)
_TIMING_CACHE = "create_timing_cache set_timing_cache get_timing_cache"
_ENQUEUE_V3 = "TensorIOMode IOutputAllocator set_output_allocator set_input_shape set_tensor_address execute_async_v3"
_PREVIEWS = "PreviewFeature set_preview_feature get_preview_feature"
_CAME_WITH = {
    (7, 1): "parse_from_file TF32 DISABLE_TIMING_CACHE",
    (7, 2): "TacticSource get_tactic_sources set_tactic_sources",
    (
        8,
        0,
    ): f"build_serialized_network {_TIMING_CACHE} set_optimization_profile_async CUDNN SPARSE_WEIGHTS SAFETY_SCOPE",
    (8, 2): "OBEY_PRECISION_CONSTRAINTS PREFER_PRECISION_CONSTRAINTS DIRECT_IO REJECT_EMPTY_ALGORITHMS "
    "create_engine_inspector",
    (8, 4): "MemoryPoolType set_memory_pool_limit get_memory_pool_limit max_threads EDGE_MASK_CONVOLUTIONS",
    (8, 5): f"{_PREVIEWS} JIT_CONVOLUTIONS ENABLE_TACTIC_HEURISTIC {_ENQUEUE_V3} {_NAMED}",
    (8, 6): "builder_optimization_level PROFILE_SHARING_0806 VERSION_COMPATIBLE EXCLUDE_LEAN_RUNTIME FP8 load_library "
    "HardwareCompatibilityLevel OnnxParserFlag TACTIC_DRAM max_aux_streams hardware_compatibility_level "
    "engine_host_code_allowed",
}
_LATER = {name for release, names in _CAME_WITH.items() if release > _RELEASE for name in names.split()}
_FILES = {(10, 0): "10.0.1", (10, 8): "10.8.0.43", (10, 16): "10.16.1.11", (11, 4): "11.4.0.106"}
with open(os.path.join(os.path.dirname(__file__), "surfaces", _FILES.get(_RELEASE, "8.6.1") + ".json")) as _file:
    _SURFACE = json.load(_file)
if _RELEASE < (8, 6):
    # Not in _CAME_WITH, since the builder's config always had a method of this name.
    _SURFACE["classes"]["OnnxParser"].remove("set_flag")
_ENUMS = {
    name: enum.Enum(name, {key: value for key, value in members.items() if key not in _LATER})
    for name, members in _SURFACE["enums"].items()
}
for _kind in _ENUMS.values():
    _kind.__int__ = lambda member: member.value
_verbose = False


def _log(severity, text):
    word = {"E": "ERROR", "W": "WARNING", "V": "VERBOSE"}[severity]
    if severity != "V" or _verbose:
        print(
            f"[TensorRT] {word}: {text}" if _RELEASE < (8, 2) else f"[01/02/2026-03:04:05] [TRT] [{severity}] {text}",
            flush=True,
        )


class _Strict:
    def _allow(self, name):
        known = _SURFACE["classes"][type(self).__name__]
        # The lists leave out the calls that add layers to a network.
        if not name.startswith(("_", "add_input", "add_activation")) and (name not in known or name in _LATER):
            raise AttributeError(f"'{type(self).__name__}' object of TensorRT {__version__} has no attribute '{name}'")

    def __getattribute__(self, name):
        _Strict._allow(self, name)
        return object.__getattribute__(self, name)

    def __setattr__(self, name, value):
        _Strict._allow(self, name)
        object.__setattr__(self, name, value)


class Logger:
    VERBOSE, WARNING, INTERNAL_ERROR = 4, 2, 0

    def __init__(self, severity):
        global _verbose
        _verbose = severity == Logger.VERBOSE


class IProgressMonitor:
    pass


class TensorFormat(enum.IntEnum):
    LINEAR, CHW2, HWC8, CHW4, CHW16, CHW32 = range(6)


class ActivationType:
    RELU = 0


class IPluginRegistry:
    pass


class IOutputAllocator:
    pass


class IInt8EntropyCalibrator2:
    pass


class IProfiler:
    def __init__(self):
        if _RELEASE == (7, 0):
            raise TypeError("No constructor defined!")


def init_libnvinfer_plugins(logger, namespace):
    return True


class IHostMemory(bytes):
    nbytes = property(bytes.__len__)


class _UnknownRank:
    """Dims of rank -1, which Python takes for an error in `__len__`."""

    def __len__(self):
        return -1

    def __getitem__(self, index):
        raise IndexError(index)


class ITensor(_Strict):
    def __init__(self, spec):
        self.name, self.is_shape_tensor = spec["name"], spec.get("values", False)
        self.shape = _UnknownRank() if spec["shape"] is None else tuple(spec["shape"])
        self._spec, self._range = spec, None

    @property
    def allowed_formats(self):
        return self._spec.get("formats", 1 << TensorFormat.LINEAR)

    @allowed_formats.setter
    def allowed_formats(self, mask):
        self._spec["formats"] = mask

    @property
    def dtype(self):
        return _type_of(self._spec)

    @dtype.setter
    def dtype(self, kind):
        if _RELEASE >= (11, 0):
            raise AttributeError("property of 'ITensor' object has no setter")
        self._spec["dtype"] = kind.name

    dynamic_range = property(lambda self: self._range)

    def set_dynamic_range(self, low, high):
        self._range = (low, high)


class LayerType:
    ATTENTION_INPUT = "LayerType.ATTENTION_INPUT"


class Layer:
    """It has one input and one output. One whose name has `shape` in it works on a shape; `attention` is one."""

    num_inputs = num_outputs = 1
    type = "LayerType.IDENTITY"

    def __init__(self, name):
        self.name, self._precision, self._output_type = name, None, None
        self._attention = types.SimpleNamespace(decomposable=False)
        if name == "attention":
            self.type = LayerType.ATTENTION_INPUT
        kind = {"dtype": "INT32", "values": True} if "shape" in name else {"dtype": "FLOAT"}
        self._tensor = ITensor(dict(kind, name=name, shape=[1]))

    get_input = get_output = lambda self, index: self._tensor
    precision_is_set = property(lambda self: self._precision is not None)

    @property
    def precision(self):
        return self._precision or self._tensor.dtype

    @precision.setter
    def precision(self, kind):
        self._precision = kind

    def set_output_type(self, index, kind):
        self._output_type = kind

    def get_output_type(self, index):
        return self._output_type or self._tensor.dtype

    def output_type_is_set(self, index):
        return self._output_type is not None


class IAttentionInputLayer(Layer):
    """A network gives every layer as a plain one, which must be cast to this."""

    attention = property(lambda self: self._attention)


def _type_of(spec):
    kind = spec["dtype"]
    return _ENUMS["DataType"]["INT32" if kind == "INT64" and _RELEASE < (9, 0) else kind]


class INetworkDefinition(_Strict):
    _script, _layers, _checksum = None, (), 0
    num_layers = property(lambda self: len(self._layers))

    def __init__(self, flags):
        self._flags = flags

    def get_flag(self, flag):
        return bool(self._flags >> int(flag) & 1)

    def get_layer(self, index):
        return self._layers[index]

    num_inputs = property(lambda self: len(self._script["inputs"]))

    def get_input(self, index):
        return ITensor(self._script["inputs"][index])

    num_outputs = 1

    def add_input(self, name, dtype, shape):
        self._script = {"inputs": [{"name": name, "shape": list(shape), "dtype": dtype.name}], "seconds": 0.05}
        return self.get_input(0)

    def add_activation(self, tensor, kind):
        return self  # All that is asked of the layer is its output.

    def mark_output(self, tensor):
        pass

    def get_output(self, index):
        like_input = next((spec["shape"] for spec in self._script["inputs"]), [1])
        plain = {"name": "y", "dtype": "FLOAT", "shape": [-1] if self._script.get("keeps") else like_input}
        if self._script.get("unknown_rank"):
            plain["shape"] = None
        return ITensor(self._script.setdefault("output", plain))


class ParserError(_Strict):
    def __init__(self, text):
        self._text = text

    def desc(self):
        return self._text


class OnnxParser(_Strict):
    num_errors = 0

    def __init__(self, network, logger):
        self._network, self._flags = network, {"NATIVE_INSTANCENORM"} if _RELEASE >= (10, 0) else set()

    def set_flag(self, flag):
        self._flags.add(flag.name)

    def clear_flag(self, flag):
        self._flags.discard(flag.name)

    def get_flag(self, flag):
        return flag.name in self._flags

    if _RELEASE < (8, 6):
        del set_flag, clear_flag, get_flag

    def parse_from_file(self, path):
        with open(path, "rb") as file:
            return self.parse(file.read())

    def parse(self, data):
        found = re.search(b"DOUBLE({.*})END", data)
        plain = {"inputs": [{"name": "image", "shape": [1, 3, 16, 16], "dtype": "FLOAT"}], "releases": {}}
        script = json.loads(found[1].decode()) if found else plain
        own = dict(script["releases"].get("*", {}), **script["releases"].get("%d.%d" % _RELEASE, {}))
        self._network._script = dict(own, inputs=script["inputs"], parser_flags=sorted(self._flags))
        self._network._checksum = zlib.crc32(data)
        self._network._layers = [Layer(name) for name in script.get("nodes", ())]
        if "needs_symbol" in own and not hasattr(ctypes.CDLL(None), own["needs_symbol"]):
            own["parse_error"] = "Plugin not found"
            _log("E", 'ModelImporter.cpp:726: While parsing node number 0 [Frobnicate -> "y"]:')
        self._error, self.num_errors = own.get("parse_error"), int("parse_error" in own)
        return not self.num_errors

    def get_error(self, index):
        return ParserError(self._error)


class IOptimizationProfile(_Strict):
    def __init__(self):
        self._given, self._shapes = {}, {}

    def get_shape(self, name):
        return self._shapes.get(name, [])

    def set_shape(self, name, low, best, high):
        self._shapes[name] = [low, best, high]
        self._given[name] = [list(low), list(high)]

    get_shape_input, set_shape_input = get_shape, set_shape


_CACHE_MAGIC = b"\0\1timings"
_HERE = {"version": __version__, "gpu": {"another-gpu": "another", "sibling-gpu": "sibling"}.get(_MACHINE, "usual")}


class ITimingCache(_Strict):
    """It holds a timing of each layer, behind a header that names the release and the GPU."""

    def __init__(self, header, timings):
        self._header, self._timings = header, timings

    def serialize(self):
        if _MACHINE == "cannot-save-caches":
            return None
        if _MACHINE == "dies-saving-caches":
            os.kill(os.getpid(), signal.SIGSEGV)
        return IHostMemory(_CACHE_MAGIC + json.dumps([self._header, self._timings], sort_keys=True).encode())


def _ignored_cache(why):
    _log("E", "1: [stdArchiveReader.cpp::StdArchiveReaderInitCommon::36] Error Code 1: Serialization (%s)" % why)
    _log("E", "4: The timing cache will not be used!")
    return ITimingCache(_HERE, {})


class IBuilderConfig(_Strict):
    builder_optimization_level, progress_monitor, int8_calibrator, profiling_verbosity = 3, None, None, None
    max_aux_streams, hardware_compatibility_level = -1, None
    avg_timing_iterations, max_num_tactics, tiling_optimization_level = 1, -1, None
    max_workspace_size = 0 if _RELEASE < (8, 4) else 8 << 30

    def __init__(self):
        self._flags, self._profile, self._cache, self._pool = {"TF32"}, None, None, 8 << 30
        self._profiles = []
        self._previews = {"PROFILE_SHARING_0806"} if _RELEASE >= (10, 0) else set()
        if _RELEASE == (8, 6):
            self._previews = {"FASTER_DYNAMIC_SHAPES_0805", "DISABLE_EXTERNAL_TACTIC_SOURCES_FOR_CORE_0805"}
        off = (
            ()
            if _RELEASE < (10, 0)
            else ("CUBLAS", "CUDNN")
            if _RELEASE == (10, 0)
            else ("CUBLAS", "CUBLAS_LT", "CUDNN")
        )
        self._tactics = sum(1 << int(source) for source in _ENUMS["TacticSource"] if source.name not in off)

    def set_flag(self, flag):
        self._flags.add(flag.name)

    def clear_flag(self, flag):
        self._flags.discard(flag.name)

    def get_flag(self, flag):
        return flag.name in self._flags

    def set_preview_feature(self, feature, on):
        if feature.name != "PROFILE_SHARING_0806" or _RELEASE < (10, 0):
            (self._previews.add if on else self._previews.discard)(feature.name)

    def get_preview_feature(self, feature):
        return feature.name in self._previews

    def get_tactic_sources(self):
        return self._tactics

    def set_tactic_sources(self, mask):
        self._tactics = mask

    def set_memory_pool_limit(self, pool, size):
        self._pool = size

    def get_memory_pool_limit(self, pool):
        return self._pool

    def add_optimization_profile(self, profile):
        self._profile = profile
        self._profiles.append(profile._given)
        return len(self._profiles) - 1

    def create_timing_cache(self, blob):
        if not blob:
            return ITimingCache(_HERE, {})
        if not blob.startswith(_CACHE_MAGIC):
            return _ignored_cache("Serialization assertion magicTagRead == kMAGIC_TAG failed.Magic tag does not match")
        if not blob.endswith(b"]"):
            # No release is known to do this, but nothing promises that a file which was cut short is read safely.
            os.kill(os.getpid(), signal.SIGSEGV)
        header, timings = json.loads(blob[len(_CACHE_MAGIC) :].decode())
        if header["version"].split(".")[0] != str(_RELEASE[0]):
            return _ignored_cache(
                "Serialization assertion stdVersionRead == kVERSION failed.Version tag does not match"
            )
        return ITimingCache(header, timings)

    def set_timing_cache(self, cache, ignore_mismatch):
        if cache._header["version"] != __version__ or (cache._header != _HERE and not ignore_mismatch):
            _log(
                "E", "4: Timing cache header mismatch: Incoming ITimingCache: %s, Runtime: %s" % (cache._header, _HERE)
            )
            return False
        self._cache = cache
        return True

    def get_timing_cache(self):
        return self._cache


def _tries(path):
    with open(path, "a") as file:
        file.write("x")
        return file.tell()


def _time_layers(network, config):
    """Adds the network's layers to the timing cache, and returns the share of them that it held already.

    Models have layers in common only if their scripts name them, in `timed_layers`.
    """
    level = getattr(config, "builder_optimization_level", 3)
    if not config._cache or level == 0 or "DISABLE_TIMING_CACHE" in config._flags:
        return 0
    flags = sorted(config._flags - {"ERROR_ON_TIMING_CACHE_MISS"})
    keys = ["%s %s" % (name, flags) for name in network._script.get("timed_layers", [network._checksum])]
    held = sum(key in config._cache._timings for key in keys)
    for key in keys:
        config._cache._timings.setdefault(key, os.urandom(4).hex())
    return held / len(keys)


class Builder(_Strict):
    max_threads, _has_kernels = 1, _RELEASE < (10, 14)

    def __init__(self, logger):
        if _MACHINE == "no-driver" or os.path.exists(_MACHINE):
            _log("W" if _RELEASE >= (8, 5) else "E", "CUDA initialization failure with error: 35")
            raise TypeError("pybind11::init(): factory function returned nullptr")
        if _MACHINE == "only-runs":
            raise RuntimeError("no builder may be created on this machine")
        if self._has_kernels:
            time.sleep(_KERNEL_SECONDS)

    def create_network(self, flags):
        if _RELEASE < (10, 0) and not flags & 1:
            raise RuntimeError("the ONNX parser needs an explicit batch")
        return INetworkDefinition(flags)

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_engine(self, network, config):
        plan = self._build(network, config)
        return plan and ICudaEngine(plan)

    def build_serialized_network(self, network, config):
        return self._build(network, config)

    def _build(self, network, config):
        # As the real builder does, it passes over pins unless a flag binds it to them.
        is_bound = any(flag.endswith("_PRECISION_CONSTRAINTS") for flag in config._flags)
        in_fp32 = [layer.name for layer in network._layers if layer._precision and layer._precision.name == "FLOAT"]
        script = dict(network._script)
        if "FP16" in config._flags and not set(script.get("overflows_unless", ())) <= set(in_fp32 * is_bound):
            is_lucky = "counter" in script and _tries(script["counter"]) not in script["unlucky_builds"]
            script["scale"] = int(is_lucky)
        has_no_ranges = "INT8" in config._flags and not all(layer._tensor._range for layer in network._layers)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if not self._has_kernels:
            time.sleep(_KERNEL_SECONDS)
            self._has_kernels = True
        calibrator = getattr(config, "int8_calibrator", None)
        cache = calibrator.read_calibration_cache() if calibrator else b""
        if calibrator and script.get("takes_cache_of", "").encode() not in cache.split()[0]:
            # With no data either, it goes on without INT8.
            calibrator.get_batch([])
        lacks_scales = has_no_ranges and not (cache or script.get("quantized"))
        uses_plugins = _RELEASE < (10, 0) and "NATIVE_INSTANCENORM" not in script.get("parser_flags", ())
        is_portable = "VERSION_COMPATIBLE" in config._flags or getattr(config, "hardware_compatibility_level", None)
        attentions = [layer._attention for layer in network._layers if layer.type == LayerType.ATTENTION_INPUT]
        cached_share = _time_layers(network, config)
        if "breaks_machine" in script:
            _tries(script["breaks_machine"])
        if _MACHINE == "rejects-gpu":
            script = {"error": "2: [helpers.h::smVerHex2Dig::694] Error Code 2: Internal Error (Unsupported SM: 0x809)"}
        elif _MACHINE == "blackwell" and _RELEASE < (9, 0):
            script = {"error": "Error Code 2: Internal Error (Assertion major >= 0 && major < 10 failed. )"}
        elif any((-1 in spec["shape"] or spec.get("values")) and not config._profile for spec in script["inputs"]):
            script = {"error": "Network has dynamic or shape inputs, but no optimization profile has been defined."}
        elif script.get("quantized") and "INT8" not in config._flags and _RELEASE < (11, 0):
            script = {"error": "Int8 precision has been set for a layer, but int8 is not configured in the builder"}
        elif lacks_scales or script.get("calibrated_with", "").encode() not in cache:
            script = {"error": "Calibration failure occurred with no scaling factors detected."}
        elif script.get("workspace", 0) > (config._pool if _RELEASE >= (8, 4) else config.max_workspace_size):
            script = {"error": "Could not find any implementation for node {ForeignNode[a...b]}."}
        elif "ERROR_ON_TIMING_CACHE_MISS" in config._flags and config._cache and cached_share < 1:
            script = {"error": "Timing cache miss, and kERROR_ON_TIMING_CACHE_MISS is set."}
        elif script.get("instance_norm") and is_portable and uses_plugins:
            script = {"error": "A compatible engine cannot hold the plugin InstanceNormalization_TRT."}
        elif not all(attention.decomposable for attention in attentions):
            script = {"error": "Attention operation was not supported by a dedicated kernel."}
        verbosity = getattr(config, "profiling_verbosity", None)
        script = dict(
            script,
            has_profile=bool(config._profile),
            profiles=config._profiles,
            has_weights=not config._flags & {"STRIP_PLAN", "WEIGHTLESS"},
            built_by=_HERE,
            has_host_code="VERSION_COMPATIBLE" in config._flags and "EXCLUDE_LEAN_RUNTIME" not in config._flags,
            is_detailed=bool(verbosity) and verbosity.name == "DETAILED",
        )
        if "timed_layers" in script:
            _log("W", "%d%% of the layers were in the timing cache" % (100 * cached_share))
        for line in range(script.get("chatter", 0)):
            _log("W", f"chatter {line}")
        if "warning" in script:
            _log("W", script["warning"])
        if "signal" in script and ("counter" not in script or _tries(script["counter"]) == 2):
            _log("E", "about to fall over")
            os.kill(os.getpid(), script["signal"])
        if "error" in script and script.get("unless_level", -1) != getattr(config, "builder_optimization_level", 3):
            _log("E", script["error"])
            _log("E", "2: [builder.cpp::buildSerializedNetwork::636] Assertion engine != nullptr failed.")
            return None
        ballast = b"x" * script.get("memory", 0)
        with tempfile.TemporaryFile() as temporary:
            temporary.write(bytes(script.get("temporary_bytes", 0)))
        active = set(config._previews) | {"level %d" % getattr(config, "builder_optimization_level", 3)}
        seconds = script.get("seconds", 0.01)
        for name, factor in script.get("factors", {}).items():
            seconds *= factor if name in active else 1
        seconds *= 1 - cached_share * (1 - script.get("factors", {}).get("warm", 1))
        self._work(seconds, getattr(config, "progress_monitor", None))
        del ballast
        return IHostMemory(json.dumps(script).encode().ljust(script.get("bytes", 4096)))

    @staticmethod
    def _work(seconds, monitor):
        if monitor:
            monitor.phase_start("Building engine", None, 1)
            monitor.phase_start("Computing costs", "Building engine", 1)
        _log(
            "V",
            "--------------- Timing Runner: conv (1) (CudnnConvolution%s)" % ("[0x80000000]" * (_RELEASE >= (8, 6))),
        )
        for tactic in range(round(seconds * 100)):
            _log("V", f"Tactic: {tactic} time 0.1" if _RELEASE < (8, 0) else f"Tactic: 0x{tactic:016x} Time: 0.1")
        end = time.process_time() + seconds
        while _MACHINE == "burns-cpu" and time.process_time() < end:
            pass
        time.sleep(0 if _MACHINE == "burns-cpu" else seconds)
        _log("V", "Fastest Tactic: 1 Time: 0.1")
        if monitor:
            assert monitor.step_complete("Computing costs", 0)
            monitor.phase_finish("Computing costs")
            monitor.phase_finish("Building engine")


def _why_it_does_not_load(plan, allows_host_code):
    """The error that TensorRT logs for a plan which it refuses, or None."""
    assertion = (
        "1: [stdArchiveReader.cpp::StdArchiveReader::32] Error Code 1: Serialization (Serialization assertion %s)"
    )
    if not plan.startswith(b"{"):
        return assertion % "magicTagRead == kMAGIC_TAG failed.Magic tag does not match"
    if not plan.rstrip().endswith(b"}"):
        return assertion % "sizeRead == static_cast<uint64_t>(mEnd - mCurrent) failed.Size specified in header differs"
    script = json.loads(plan.decode())
    # The engines among the fixtures of older formats do not say who built them.
    built_by = script.get("built_by", _HERE)
    version, gpu = built_by["version"], built_by["gpu"]
    if script.get("has_host_code") and not allows_host_code:
        return "Cannot deserialize engine with lean runtime since IRuntime::getEngineHostCodeAllowed() is false."
    if version != __version__ and _RELEASE < (8, 6):
        return assertion % "stdVersionRead == serializationVersion failed.Version tag does not match."
    if version != __version__:
        return "6: The engine plan file is not compatible with this version of TensorRT, expecting library version " + (
            "%s got %s, please rebuild." % (__version__, version)
        )
    if "needs_symbol" in script and not hasattr(ctypes.CDLL(None), script["needs_symbol"]):
        return "3: getPluginCreator could not find plugin: Frobnicate version: 1"
    if gpu != _HERE["gpu"] and "another" in (gpu, _HERE["gpu"]):
        return "6: The engine plan file is generated on an incompatible device, expecting compute 8.6 got compute 7.5"
    if gpu != _HERE["gpu"]:
        _log("W", "Using an engine plan file across different models of devices is not recommended.")
    return None


class Runtime(_Strict):
    engine_host_code_allowed = False

    def __init__(self, logger):
        pass

    def __del__(self):
        # Nothing ties the objects of 7.x together, and its runtime must outlive the others.
        if _RELEASE < (8, 0):
            os.kill(os.getpid(), signal.SIGSEGV)

    def deserialize_cuda_engine(self, plan):
        error = _why_it_does_not_load(plan, object.__getattribute__(self, "engine_host_code_allowed"))
        if error:
            _log("E", error)
            _log("E", "4: [runtime.cpp::deserializeCudaEngine::66] Error Code 4: Engine deserialization failed.")
            return None
        return ICudaEngine(plan)


class Refitter:
    def __init__(self, engine, logger):
        self._engine, self._has_weights = engine, False

    def refit_cuda_engine(self):
        self._engine._script["has_weights"] = self._has_weights
        return self._has_weights


class OnnxParserRefitter:
    def __init__(self, refitter, logger):
        self._refitter = refitter

    def refit_from_file(self, path):
        self._refitter._has_weights = os.path.exists(path)
        return self._refitter._has_weights


class EngineInspector(_Strict):
    def __init__(self, script):
        self._script = script

    def get_engine_information(self, form):
        layers = self._script.get("layers", {})
        if not self._script["is_detailed"]:
            return json.dumps({"Layers": list(layers)})
        about = {name: "\x1f".join("[ONNX Layer: %s]" % node for node in own["nodes"]) for name, own in layers.items()}
        return json.dumps({"Layers": [{"Name": name, "Metadata": text} for name, text in about.items()]})


class ICudaEngine(_Strict):
    """Its one output, `y`, is its first input as floats."""

    def __init__(self, plan):
        self._plan, self._script = plan, json.loads(plan.decode())
        shape = [-1] if self._script.get("keeps") else self._script["inputs"][0]["shape"]
        self._specs = [
            *self._script["inputs"],
            dict(self._script.get("output", {"name": "y", "dtype": "FLOAT"}), shape=shape),
        ]
        # An engine need not number its tensors as its network does. One that is reordered cannot be run here.
        if "binding_order" in self._script:
            self._specs = [self._spec(name) for name in self._script["binding_order"]]

    def _spec(self, key):
        return (
            self._specs[key % len(self._specs)]
            if isinstance(key, int)
            else next(spec for spec in self._specs if spec["name"] == key)
        )

    def serialize(self):
        return self._plan

    num_io_tensors = property(lambda self: len(self._specs))
    num_bindings = property(lambda self: len(self._specs) * max(1, len(self._script["profiles"])))
    num_optimization_profiles = property(lambda self: max(1, len(self._script["profiles"])))
    get_binding_name = get_tensor_name = lambda self, index: self._specs[index]["name"]
    get_binding_shape = get_tensor_shape = lambda self, key: tuple(self._spec(key)["shape"])

    def get_tensor_profile_shape(self, name, profile):
        low, high = self._script["profiles"][profile][name]
        return [tuple(low), tuple(low), tuple(high)]

    def get_profile_shape(self, profile, name):
        return ICudaEngine.get_tensor_profile_shape(self, name, profile)

    def _is_on_host(self, key):
        """With `output_on_host`, `y` is the result of shape arithmetic, and holds the values of the input's shape."""
        spec = self._spec(key)
        return spec.get("values", False) or (spec["name"] == "y" and self._script.get("output_on_host", False))

    is_shape_binding = is_shape_inference_io = _is_on_host

    def is_execution_binding(self, index):
        return not self._is_on_host(index)

    def get_tensor_location(self, name):
        return "TensorLocation.HOST" if self._is_on_host(name) else "TensorLocation.DEVICE"

    def get_aliased_input_tensor(self, name):
        return self._specs[0]["name"] if name == "y" and self._script.get("in_place") else None

    def binding_is_input(self, index):
        return self._specs[index]["name"] != "y"

    def get_tensor_mode(self, name):
        return _ENUMS["TensorIOMode"]["OUTPUT" if name == "y" else "INPUT"]

    def get_tensor_dtype(self, key):
        return _type_of(self._spec(key))

    get_binding_dtype = get_tensor_dtype

    def get_tensor_format(self, key, profile=0):
        """Values keep their places, so a model must have one layout at both ends, and no padding."""
        return "TensorFormat." + TensorFormat(self._spec(key).get("formats", 1).bit_length() - 1).name

    get_binding_format = get_tensor_format

    _contexts = 0

    def create_engine_inspector(self):
        return EngineInspector(self._script)

    def create_execution_context(self):
        if self._script.get("keeps") and not self._script["has_profile"]:
            _log("E", "Assertion mOptProfileIndex < mEngine.getNbProfiles() failed.")
            return None
        context = IExecutionContext(self)
        if self._contexts and self._script["has_profile"] and _RELEASE < (10, 0):
            _log("E", "Profile 0 has been chosen by another IExecutionContext.")
            context._script = dict(self._script, refuses_shapes=True)
        self._contexts += 1
        return context


class IExecutionContext(_Strict):
    profiler, active_optimization_profile = None, 0

    def __init__(self, engine):
        self._engine, self._script, self._driver = engine, engine._script, ctypes.CDLL("libcuda.so.1")
        self._shape, self._addresses, self._allocator, self._runs = engine._specs[0]["shape"], {}, None, 0
        self._driver.fakeTakeMemory(ctypes.c_size_t(self._script.get("gpu_bytes", 0)))

    def __del__(self):
        self._engine._contexts -= 1

    def set_optimization_profile_async(self, index, stream):
        self.active_optimization_profile = index
        return True

    def set_input_shape(self, key, shape):
        if self._script.get("refuses_shapes") == "raises":
            raise RuntimeError("the shape calculation overflowed")
        if self._script.get("refuses_shapes"):
            _log("E", "IShuffleLayer: reshaping failed")
            self._shape = None
            return self._script["refuses_shapes"] == "later"
        active = self.active_optimization_profile
        low, high = self._script["profiles"][active][self._engine._spec(key)["name"]]
        is_own_binding = isinstance(key, str) or key // len(self._engine._specs) == active
        if not is_own_binding or not all(a <= size <= b for a, size, b in zip(low, shape, high)):
            _log("E", "Supplied binding dimension is outside the range of profile %d." % active)
            self._shape = None
            return False
        self._shape = shape
        return True

    set_binding_shape = set_input_shape

    def set_shape_input(self, index, values):
        return True

    def get_tensor_shape(self, key):
        if self._script.get("output_on_host"):
            return (len(self._shape),)
        return (-1,) if self._script.get("keeps") else tuple(self._shape)

    get_binding_shape = get_tensor_shape

    def get_shape(self, index):
        return list(self._shape)

    def infer_shapes(self):
        if self._script.get("output_on_host"):
            code = "q" if _type_of(self._engine._specs[-1]).name == "INT64" else "i"
            values = array.array(code, self._shape).tobytes()
            ctypes.memmove(self._addresses["y"], values, len(values))
        return []

    def set_tensor_address(self, name, address):
        self._addresses[name] = address

    def set_output_allocator(self, name, allocator):
        self._allocator = allocator

    def execute_async_v2(self, pointers, stream=None):
        count = len(self._engine._specs)
        assert len(pointers) == self._engine.num_bindings
        own = pointers[self.active_optimization_profile * count :][:count]
        return self._run(own[0], own[-1])

    execute_v2 = execute_async_v2

    def execute_async_v3(self, stream):
        return self._run(self._addresses[self._engine._specs[0]["name"]], self._addresses.get("y"))

    def _run(self, source, destination):
        script, count = dict(self._script, **self._script.get("profile %d" % self.active_optimization_profile, {})), 1
        if threading.current_thread() is not threading.main_thread():
            script.update(script.get("under load", {}))
            time.sleep(script.get("wall_ms", 0) / 1000)
        if self._runs % script.get("wrong_every", self._runs + 1) == 1 and "wrong_every" in script:
            script["scale"] = 2
        if script.get("fails_to_run") or (
            "fails_from_batch" in script and self._shape[0] >= script["fails_from_batch"]
        ):
            _log("E", "Cuda Runtime (an illegal memory access was encountered)")
            return False
        if script.get("in_place") and source != destination:
            _log("E", "The output y updates its input in place, and must have the same address.")
            return False
        for length in self._shape:
            count *= length
        self._runs += 1
        codes = {"FLOAT": "f", "HALF": "e", "INT32": "i", "INT64": "q"}
        code, own = (codes[_type_of(self._engine._specs[index]).name] for index in (0, -1))
        values = struct.unpack("%d%s" % (count, code), ctypes.string_at(source, count * struct.calcsize(code)))
        scale = float(script.get("scale", 1)) if script["has_weights"] else 0.5
        result = array.array("f", [value * scale for value in values][: script.get("keeps")])
        if self._allocator:
            destination = self._allocator.reallocate_output("y", 0, len(result) * 4, 256)
            self._allocator.notify_shape("y", (len(result),))
        if not script.get("output_on_host"):
            data = struct.pack("%d%s" % (len(result), own), *result)
            ctypes.memmove(destination, data, len(data))
        milliseconds = script.get("ms", 1) + script.get("ms_per_item", 0) * self._shape[0]
        # The GPU drops its clock once it has seen this many pauses.
        if "throttles_after" in script and self._driver.fakePauses() > script["throttles_after"]:
            self._driver.fakeThrottle()
            milliseconds *= 1.7
        if self._driver.fakeCapture(ctypes.c_float(milliseconds)):
            if script.get("crashes_in_capture"):
                os.kill(os.getpid(), signal.SIGSEGV)
            return True
        # The GPU waits for the CPU's enqueueing, which a graph does not need.
        if "enqueue_ms" in script:
            time.sleep(script["enqueue_ms"] / 1000)
        self._driver.fakeAdvance(ctypes.c_float(max(milliseconds, script.get("enqueue_ms", 0))))
        if self.profiler:
            for name, layer in script.get("layers", {"<cast>": {"ms": milliseconds}}).items():
                self.profiler.report_layer_time(name, layer["ms"])
        return True


class _Module:
    __version__, __name__, __spec__ = __version__, __name__, __spec__
    _real = sys.modules[__name__]

    def __getattr__(self, name):
        if name not in _SURFACE["module"] or name in _LATER:
            raise AttributeError(f"module 'tensorrt' {__version__} has no attribute '{name}'")
        return _ENUMS.get(name) or globals()[name]


sys.modules[__name__] = _Module()
