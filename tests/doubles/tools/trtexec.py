"""A double of trtexec. Its engine is JSON of its flags and of the timing cache that it was given.

DOUBLE_VERSION is its version. DOUBLE_FAULT, as MODEL:FAULT, makes the build of one model go wrong.
"""

import json
import os
import signal
import sys
import time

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
    if fault != "writes an empty file":
        json.dump({"flags": flags, "timings": timings, "environment": dict(os.environ)}, file)
if fault == "fails":
    sys.exit(1)
if fault == "crashes":
    os.kill(os.getpid(), signal.SIGKILL)
if fault == "hangs":
    print(os.getpid(), flush=True)
    time.sleep(60)
