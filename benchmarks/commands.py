"""Times every command, and its Python function: `python -m benchmarks.commands [NAME…]`.

Each runs once in a fresh process, on a small input and on one of ten times the usual size. It prints the table of
docs/performance.md. Run it with nothing else running. It needs a C compiler, and 6 GB in the temporary folder, where it
keeps a cache of its own. It reaches no Docker engine and no GPU.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

from benchmarks import command_inputs, own_share
from benchmarks.process_cost import Cost, cost_of
from tests.support import command_line
from tests.support.scripted_models import compile_driver, double, scripted
from versus.base.units import count, show_bytes

VERSUS = [sys.executable, "-m", "versus"]
WHEELS = ["rtx-1.6", "rtx-1.7", "ort-1.20", "ort-1.21", "ort-1.22", "ort-1.23"]
ANY_VERDICT = (0, 1, 3)
"""The exit statuses of a run that judges build times, which a noisy machine may leave undecided."""
NARROW = 32
USUAL_NODES = 300


@dataclass(frozen=True)
class Size:
    name: str
    models: int
    nodes: int
    width: int
    builds: int
    engines: int
    environments: int


SMALL = Size("small", models=1, nodes=30, width=NARROW, builds=1, engines=1, environments=1)
# Usual are a review of 4 models, a model of 300 nodes and 90 MB, a script of 10 builds, 1 engine and 2 environments.
TENFOLD = Size("tenfold", models=40, nodes=3000, width=670, builds=100, engines=10, environments=20)


@dataclass(frozen=True)
class Timing:
    what: str
    given: str
    """A description of the input."""
    cost: Cost
    library_seconds: float | None = None
    """The part of the wall time that TensorRT or ONNX Runtime took, if the command builds."""


def command(what, given, *arguments, expect=0):
    return Timing(f"`{what}`", given, cost_of([*VERSUS, *arguments], expect))


def building_command(what, given, *arguments, expect=0):
    cost = cost_of([sys.executable, "-m", own_share.__name__, *arguments], expect)
    return Timing(f"`{what}`", given, cost, own_share.library_seconds(cost.output))


def function(what, given, call):
    """Times a call together with the start of Python and the import, as a command's time includes those too."""
    return Timing(f"`{what}`", given, cost_of([sys.executable, "-c", f"import versus; {call}"]))


# What several benchmarks need is made once for each size, in that size's folder.


@cache
def fleet(size):
    return command_inputs.write_fleet(size.models)


def models_in(size):
    return count(len(fleet(size)), "model")


def description(model, size):
    return f"{size.nodes:,} nodes, {show_bytes(model.stat().st_size)}"


@cache
def network(size):
    """The path of one model of this size, and of its inputs."""
    model = command_inputs.write_network(Path("network.onnx"), size.nodes, size.width)
    return model, command_inputs.write_samples(Path("samples.npz"), size.width)


@cache
def faulty_network(size, width):
    """The path of a model that ONNX Runtime 1.20 gets wrong, and the flags that judge its outputs."""
    model = command_inputs.write_network(Path(f"faulty-{width}.onnx"), size.nodes, width, has_pool=True)
    return model, ["-m", model, "--dim", "batch=1", "--infer", "--gate", "outputs"]


@cache
def review_of_a_fault(size, width):
    """Writes the run folder `fault-WIDTH`."""
    model, flags = faulty_network(size, width)
    arguments = ["compare", "ort-1.23", "ort-1.20", *flags, "--out", f"fault-{width}"]
    return building_command("compare --infer", description(model, size), *arguments, expect=1)


@cache
def review_of_the_fleet(size):
    """Writes the run folder `review`. The rounds are fixed, so that the command and the function build as much."""
    arguments = ["compare", "fleet.toml", "--rounds", "3", "--out", "review"]
    return building_command("compare", models_in(size), *arguments, expect=ANY_VERDICT)


def init(size):
    models = []
    for seed in range(max(1, size.builds // 10)):
        models.append(command_inputs.write_network(Path(f"zoo/{seed}.onnx"), USUAL_NODES, size.width, seed))
    script = command_inputs.write_shell_script(Path("build.sh"), models, size.width, size.builds)
    given = f"{count(size.builds, 'build')} of {count(len(models), 'model')} of {show_bytes(models[0].stat().st_size)}"
    yield command("init", given, "init", script, "--out", "read.toml")
    shutil.rmtree("zoo")


def record(size):
    script = command_inputs.write_python_script(Path("build.py"), fleet(size), size.builds)
    build = [command_line.python_of("tensorrt-rtx-1.7"), script]
    unwatched = cost_of(build)
    watched = cost_of([*VERSUS, "init", "--record", "--out", "recorded.toml", "--", *build])
    yield Timing("`init --record`", count(size.builds, "build"), watched, unwatched.seconds)


def dry_run(size):
    yield command("compare --dry-run", models_in(size), "compare", "fleet.toml", "--dry-run")
    model, _ = network(size)
    arguments = ["compare", "rtx-1.6", "rtx-1.7", "-m", model, "--dim", "batch=1", "--dry-run"]
    yield command("compare --dry-run", description(model, size), *arguments)


def compare(size):
    yield review_of_the_fleet(size)
    call = "versus.compare(['fleet.toml'], versus.Options(rounds=3, out='review-by-function'))"
    yield function("versus.compare", models_in(size), call)
    yield review_of_a_fault(size, size.width)


def tune(size):
    given = models_in(size)
    yield building_command("tune", given, "tune", "rtx-1.7", "fleet.toml", "--no-infer", "--out", "tuned")
    call = "versus.tune(['rtx-1.7', 'fleet.toml'], versus.Options(infer=False, out='tuned-by-function'))"
    yield function("versus.tune", given, call)


def convert(size):
    model, samples = network(size)
    given = description(model, size)
    yield command("convert", given, "convert", model, "--inputs", samples, "--out", "fp16.onnx")
    Path("fp16.onnx").unlink()
    call = f"versus.convert('{model}', 'fp16.onnx', versus.Options(inputs=['{samples}']))"
    yield function("versus.convert", given, call)


def resume(size):
    review_of_the_fleet(size)
    shutil.copytree("review", "resumed")
    yield building_command("resume", models_in(size), "resume", "resumed", "--rounds", "4", expect=ANY_VERDICT)


def report(size):
    review_of_the_fleet(size)
    yield command("report", models_in(size), "report", "review", expect=ANY_VERDICT)
    for method in ("report", "samples"):
        yield function(f"load_run(…).{method}()", models_in(size), f"versus.load_run('review').{method}()")


def bisect(size):
    model, flags = faulty_network(size, NARROW)
    arguments = ["bisect", "ort-1.23", "ort-1.20", *flags, "--out", "bisected"]
    yield building_command("bisect", description(model, size), *arguments)


def reduce(size):
    given = review_of_a_fault(size, NARROW).given
    yield building_command("reduce", given, "reduce", f"fault-{NARROW}", "--out", "reduced")


def export(size):
    review_of_the_fleet(size)
    # Only sizes gate here, so that every model passes.
    cost_of([*VERSUS, "report", "review", "--gate", "size", "--out", "passed"])
    yield command("export", models_in(size), "export", "passed", "--out", "exported")


def verify(size):
    """An engine runs only on a GPU, so this uses the tests' doubles of TensorRT and of the driver."""
    for number in range(size.engines):
        scripted(Path(f"scripted/model-{number}.onnx"), {"*": {"ms": 1 + number}})
    old, new = (double(Path.cwd(), release) for release in ("8.5", "8.6"))
    driver = {"LD_LIBRARY_PATH": str(compile_driver(Path.cwd())), "CUDA_VISIBLE_DEVICES": "0"}
    with mock.patch.dict(os.environ, driver):
        flags = ["-m", "scripted", "--dim", "batch=1:2:4", "--infer", "--gate", "size,latency,outputs"]
        command_line.versus("compare", old, new, *flags, "--out", "on-doubles")
        command_line.versus("export", "on-doubles", "--out", "shipped")
        subprocess.run([new.removeprefix("python:"), "shipped/build.py"], check=True, capture_output=True)
        given = count(size.engines, "engine")
        by_command = command("verify", given, "verify", "shipped", "--out", "verified")
        call = "versus.verify('shipped', options=versus.Options(out='verified-by-function'))"
        return [by_command, function("versus.verify", given, call)]


def ticket(size):
    given, run = review_of_a_fault(size, size.width).given, f"fault-{size.width}"
    yield command("ticket", given, "ticket", run)
    yield command("ticket --include-model", given, "ticket", run, "--include-model", "--out", "with-model.zip")


def doctor(size):
    yield command("doctor", models_in(size), "doctor", "fleet.toml")


def versions(_):
    yield command("versions", "no input", "versions")


def clean(size):
    """Cleans a second cache, which holds copies of an environment of TensorRT-RTX."""
    installed = command_line.python_of("tensorrt-rtx-1.7").parents[1]
    for number in range(size.environments):
        shutil.copytree(installed, f"to-clean/environments/copy-{number:012}", symlinks=True)
    with mock.patch.dict(os.environ, VERSUS_CACHE=str(Path("to-clean").absolute())):
        timing = command("clean", count(size.environments, "environment"), "clean")
    assert timing.cost.output.count("Removed") == size.environments, timing.cost.output
    yield timing


BENCHMARKS = [
    *(init, record, dry_run, compare, tune, convert, resume, report, bisect, reduce),
    *(export, verify, ticket, doctor, versions, clean),
]


def set_up(folder):
    """Gives the commands a cache and locks of their own and no Docker engine or GPU, and installs the targets."""
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("UV_CACHE_DIR", str(Path.home() / ".cache/uv"))
    os.environ.update(
        PYTHONPATH=str(command_line.ROOT),
        VERSUS_CACHE=str(folder / "cache"),
        VERSUS_LOCKS=str(folder / "locks"),
        DOCKER_HOST=f"unix://{folder}/no-engine",
        DOCKER_CONFIG=str(folder / "docker-config"),
        CUDA_VISIBLE_DEVICES="",
    )
    cost_of([sys.executable, "-m", "compileall", "-q", command_line.ROOT / "versus"])
    model = command_inputs.write_network(folder / "first.onnx", nodes=6)
    flags = ["-m", model, "--dim", "batch=1", "--rounds", "1", "--out", folder / "first"]
    cost_of([*VERSUS, "compare", *WHEELS, *flags], ANY_VERDICT)


def timings_of(benchmark, size, folder):
    (folder / size.name).mkdir(exist_ok=True)
    os.chdir(folder / size.name)
    return list(benchmark(size))


def table_row(small, tenfold):
    own = ""
    if tenfold.library_seconds is not None:
        own = f"{1 - tenfold.library_seconds / tenfold.cost.seconds:.0%}"
    cells = [small.what, small.given, f"{small.cost.seconds:.1f} s", tenfold.given, f"{tenfold.cost.seconds:.1f} s"]
    cells += [f"{tenfold.cost.cpu_seconds:.1f} s", f"{tenfold.cost.peak_mib:,.0f} MiB", own]
    return f"| {' | '.join(cells)} |"


def main(names):
    benchmarks = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    if unknown := set(names) - set(benchmarks):
        sys.exit(f"there is no benchmark {', '.join(sorted(unknown))}; there are {', '.join(benchmarks)}")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        set_up(folder)
        print("| command or function | small input | time | tenfold input | time | CPU time | memory | own share |")
        print("|---|---|--:|---|--:|--:|--:|--:|")
        for name in names or benchmarks:
            small, tenfold = (timings_of(benchmarks[name], size, folder) for size in (SMALL, TENFOLD))
            for pair in zip(small, tenfold, strict=True):
                print(table_row(*pair), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
