"""A double of trtexec. Its engine is JSON of its flags and of the timing cache that it was given.

DOUBLE_VERSION is its version. DOUBLE_FAULT, as MODEL:FAULT, makes the build of one model go wrong.
Where the double of `tensorrt` is installed, that builds the engine instead, so that it can be run.
"""

import json
import os
import signal
import sys
import time


def built_by_tensorrt(flags):
    """The engine for the flags that decide whether it runs, and is right: the shapes, FP16 and the pins."""
    import tensorrt as trt

    logger = trt.Logger(trt.Logger.WARNING)
    builder = trt.Builder(logger)
    network, config = builder.create_network(1), builder.create_builder_config()
    assert trt.OnnxParser(network, logger).parse_from_file(flags["--onnx"])
    shapes = [flags[f"--{end}Shapes"].rpartition(":")[2] for end in ("min", "opt", "max")]
    profile = builder.create_optimization_profile()
    profile.set_shape(network.get_input(0).name, *(list(map(int, shape.split("x"))) for shape in shapes))
    config.add_optimization_profile(profile)
    if "--fp16" in flags:
        config.set_flag(trt.BuilderFlag.FP16)
    if flags.get("--precisionConstraints") == "obey":
        config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
    for layer in map(network.get_layer, range(network.num_layers)):
        if f"{layer.name}:fp32" in flags.get("--layerPrecisions", "").split(","):
            layer.precision = trt.DataType.FLOAT
    return builder.build_serialized_network(network, config).decode()


program, *arguments = sys.argv
major, minor, patch = map(int, (os.environ["DOUBLE_VERSION"] + ".0").split(".")[:3])
if "--help" in arguments:
    version = ""
    if major >= 10:
        version = f" [TensorRT v{major * 10000 + minor * 100 + patch}] [b43]"
    elif major >= 8:
        version = f" [TensorRT v{major * 1000 + minor * 100 + patch}]"
    print(f"&&&& RUNNING TensorRT.trtexec{version} # {program} --help\n=== Model Options ===")
    sys.exit(0)

with open(os.environ["CALLS"], "a") as file:
    print(json.dumps([os.getcwd(), os.path.basename(program), *arguments]), file=file)
flags = dict(argument.partition("=")[::2] for argument in arguments)
if len(flags) != len(arguments) and "--profile" not in flags:
    sys.exit("a flag is given twice")
if not os.path.isfile(flags["--onnx"]):
    sys.exit("there is no such model")

timings, cache = None, flags.get("--timingCacheFile")
if cache:
    with open(cache, "a+") as file, open(f"{cache}.lock", "w"):
        file.seek(0)
        timings = file.read()
        file.write("+more")

model, _, fault = os.environ.get("DOUBLE_FAULT", "").partition(":")
if os.path.basename(flags["--onnx"]) != f"{model}.onnx":
    fault = None
if fault == "writes nothing":
    sys.exit(0)
with open(flags["--saveEngine"], "w") as file:
    if "DOUBLE_DRIVER_READY" in os.environ:
        file.write(built_by_tensorrt(flags))
    elif fault != "writes an empty file":
        json.dump({"flags": flags, "timings": timings, "environment": dict(os.environ)}, file)
if fault == "fails":
    sys.exit(1)
if fault == "crashes":
    os.kill(os.getpid(), signal.SIGKILL)
if fault == "hangs":
    # Like trtexec, it dies at once. Python's own handler may miss a signal that comes as the sleep begins.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print(os.getpid(), flush=True)
    time.sleep(60)
