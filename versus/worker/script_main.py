"""What an export's `build.py` does with its tables: checks the files, builds each engine, and puts it in its place."""

import argparse
import contextlib
import os
import signal
import sys
from typing import Dict, List, Optional, Sequence

from . import script_files
from .journal import Json, Refused
from .script_process import BuildProcess

_USAGE = "Builds the engines that passed the review, and puts each in its place."


def main(
    script: str,
    *,
    release: Json,
    variables: Dict[str, Optional[str]],
    cautions: Sequence[str],
    models: Dict[str, Json],
    left_out: Dict[str, str],
) -> int:
    """Builds the models that the command line names, or else all. Returns the exit status: 0, or 1 if any failed.

    `script` is the path of `build.py`, from whose folder the paths in `models` start.
    """
    options = _read_command_line(models, left_out)
    chosen = {name: models[name] for name in options.names or models}
    folder = script_files.as_text(os.path.dirname(os.path.realpath(script)))
    warnings = list(cautions)
    for name, model in chosen.items():
        warnings += [f"{name}: {caution}" for caution in model.get("cautions", [])]
    if not options.names:
        warnings += left_out.values()
    if not options.check:
        for warning in warnings:
            _say(warning)

    _set_variables(variables)
    # As on Ctrl-C, the build is then stopped, and its unfinished file is removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        script_files.check(folder, chosen.values())
        with contextlib.closing(BuildProcess(release, options.verbose)) as process:
            if options.check:
                process.prepare([])
                return 0
            failed = _build_all(process, folder, chosen)
    except Refused as error:
        for line in str(error).split("\n"):
            _say(line)
        return 1
    except KeyboardInterrupt:
        _say("Interrupted. No engine was left half written.")
        return 130
    if failed:
        _say(f"FAILED, {len(failed)} of {len(chosen)}: {', '.join(failed)}")
        return 1
    return 0


def _say(text: str) -> None:
    """Prints one line to standard error, in UTF-8 even under the C locale of an old image."""
    sys.stderr.buffer.write(script_files.shown(text).encode() + b"\n")
    sys.stderr.buffer.flush()


def _read_command_line(models: Dict[str, Json], left_out: Dict[str, str]) -> argparse.Namespace:
    """Reads the names and options. Exits with status 2 if a name is not that of one of the models."""
    parser = argparse.ArgumentParser(description=_USAGE, allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="NAME", help="build only these models")
    parser.add_argument("--check", action="store_true", help="check the release and the files, and build nothing")
    parser.add_argument("--verbose", action="store_true", help="show TensorRT's verbose log")
    words = [script_files.as_text(word) for word in sys.argv[1:]]
    # A model's name may look like an option.
    options = parser.parse_args([word for word in words if word not in models and word != "--"])
    for name in options.names:
        _say(left_out.get(name, f"there is no model called {name}"))
    if options.names:
        _say(f"  the models are: {', '.join(models)}")
        sys.exit(2)
    options.names = [word for word in words if word in models]
    return options


def _set_variables(variables: Dict[str, Optional[str]]) -> None:
    """Sets the environment of the builds, and says where that overrides the caller's. A value of None unsets."""
    for name, value in variables.items():
        if os.environ.get(name, value) != value:
            _say(f"{name} is not as it was when the builds were judged, so yours is set aside")
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value
    # A measured build has these too. They change no engine, and lazy loading saves seconds in starting the builder.
    os.environ["PYTHONUTF8"] = "1"
    os.environ.setdefault("CUDA_MODULE_LOADING", "LAZY")


def _build_all(process: BuildProcess, folder: str, models: Dict[str, Json]) -> List[str]:
    """Builds the models, going on after a failure, and returns the names of those that failed."""
    failed = []
    # A process cannot unload plugins, so the models that have the same ones are built one after another.
    for name in sorted(models, key=lambda name: models[name].get("plugins", [])):
        model = models[name]
        process.prepare([os.path.join(folder, plugin) for plugin in model.get("plugins", [])])
        error = _build_one(process, folder, name, model)
        if error:
            _say(f"{name}: FAILED: {error}")
            _say(f"  {model['engine']} is left as it was")
            failed.append(name)
    return failed


def _build_one(process: BuildProcess, folder: str, name: str, model: Json) -> Optional[str]:
    """Builds one model, and puts its engine in place. Returns the reason if that fails."""
    recipe = dict(model, onnx=os.path.join(folder, model["onnx"]))
    if model.get("calibration"):
        recipe["calibration"] = os.path.join(folder, model["calibration"])
    caches, why_cold = script_files.fitting_caches(folder, model.get("timing_caches", []), process.version)
    if caches:
        _say(f"{name}: building from its timing cache")
    else:
        _say(f"{name}: building cold, since {why_cold}")
    try:
        with script_files.replacing(os.path.join(folder, model["engine"])) as draft:
            result = process.build(recipe, caches, draft)
    except Refused as error:
        return str(error)
    except OSError as error:
        return f"cannot write {model['engine']}: {error.strerror}"
    if caches and not result["is_warm"]:
        _say(f"{name}: built cold, since TensorRT did not take its timing cache on this GPU")
    _say(f"{name}: wrote {model['engine']}, of {result['bytes']} bytes, built in {result['seconds']:.1f} s")
    return None
