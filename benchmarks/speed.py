"""The figures of docs/performance.md. Run it with nothing else running: `python -m benchmarks.speed [NAME…]`.

`review` needs hyperfine; `containers` needs Docker, with a base image in BASE_IMAGE if not the default one.
"""

import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import onnx
from uv import find_uv_bin

from tests.inputs import make_models, make_regressions
from tests.rigs.services import wait_for
from tests.support.command_line import descendants, is_alive, report, samples
from tests.support.made_up_runs import load, model, planned, samples_of
from versus.explain.analysis import analyse
from versus.report import html
from versus.runtimes import wheels
from versus.store.folder import RunFolder

BARE = Path(__file__).with_name("bare_build.py").absolute()
VERSUS = [sys.executable, "-m", "versus"]
TARGETS = {"rtx-1.6": "tensorrt-rtx==1.6.*", "rtx-1.7": "tensorrt-rtx==1.7.*"}
REVIEW = ["compare", *TARGETS, "-m", "models", "--dim", "sequence_length=128", "--opt-level", "0,3"]
TRIALS = 3
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def timed(*commands, check=True, **options):
    began = time.perf_counter()
    for command in commands:
        subprocess.run(command, check=check, **QUIET, **options)
    return time.perf_counter() - began


def show(what, values, digits=2):
    middle, low, high = (f"{each(values):.{digits}f}" for each in (statistics.median, min, max))
    print(f"{what}: {middle} (from {low} to {high})")


def set_up():
    Path("models").mkdir()
    for name in ("squeezenet", "resnet50", "vgg19"):
        shutil.copy(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx", f"models/{name}.onnx")
    Path("hub.toml").write_text('[[model]]\nrepo = "Xenova/all-MiniLM-L6-v2"\nfile = "onnx/model.onnx"')
    shutil.copy(
        load("hub.toml", dim="sequence_length=128")[0].file.path,
        "models/minilm.onnx",
    )
    make_models.write(Path("tiny.onnx"), make_models.conv().SerializeToString())


def measured_review(out, *where):
    """Seconds to the verdict, after an untimed run has installed the targets."""
    timed([*VERSUS, "compare", *TARGETS, "-m", "tiny.onnx", "--gate", "size", *where])
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen([*VERSUS, *REVIEW, *where, "--out", out], **QUIET)
    while process.poll() is None:
        if Path(out, "run.json").exists() and not Path(out, "report.json").exists():
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max(peak, int(status.partition("VmRSS:")[2].split()[0]) if "VmRSS" in status else 0)
        time.sleep(0.25)
    seconds = time.perf_counter() - began
    print(
        f"{out}: {report(out)['verdict']} in {seconds:.1f} s, {len(samples(out))} builds, "
        f"orchestrator at {peak >> 10} MiB"
    )
    return seconds


def against_bare(out, seconds, pythons):
    """The ratio of wall times; and the same with each side's divided by its build calls', which cancels drift."""
    began, calls = time.perf_counter(), 0
    for each in samples(out):
        words = [BARE, Path(f"models/{each['model']}.onnx").absolute(), str(each["details"]["read_back"]["level"])]
        calls += float(subprocess.run([*pythons[each["target"]], *words], capture_output=True, check=True).stdout)
    ratio = seconds / (time.perf_counter() - began)
    return ratio, ratio * calls / sum(each["metrics"]["build_seconds"] for each in samples(out))


def overhead(name, pythons_of, *where):
    """Alternates the review with a bare script that makes the same builds."""
    ratios = []
    for out in (f"{name}-{trial}" for trial in range(TRIALS)):
        seconds = measured_review(out, *where)
        with ExitStack() as stack:
            ratios.append(against_bare(out, seconds, pythons_of(out, stack)))
    show(f"{name}, against the bare script", [ratio for ratio, _ in ratios])
    show(f"{name}, per second of build calls", [ratio for _, ratio in ratios])


def environments():
    overhead("venv", lambda *_: {name: [wheels.folder_for(wheel) / "bin/python"] for name, wheel in TARGETS.items()})


def review():
    commands = []
    for name, wheel in TARGETS.items():
        install = [find_uv_bin(), "pip", "install", "--compile-bytecode", "-p", name, wheel, "polygraphy", "onnx"]
        timed([find_uv_bin(), "venv", "-p", sys.executable, name], install)
        for path in Path("models").iterdir():
            shapes = [f"{each}:[1,128]" for each in ("input_ids", "attention_mask", "token_type_ids")]
            for level in "03":
                words = [
                    f"{name}/bin/polygraphy",
                    "convert",
                    str(path),
                    "-o",
                    "out.engine",
                    "--builder-optimization-level",
                    level,
                ]
                commands.append(shlex.join(words + ["--input-shapes", *shapes] * (path.stem == "minilm")))
    gains = []
    for trial in range(TRIALS):
        ours = measured_review(f"review-{trial}")
        by_hand = timed(["hyperfine", *commands], env={**os.environ, "POLYGRAPHY_USE_TENSORRT_RTX": "1"})
        print(f"hyperfine over Polygraphy: {by_hand:.0f} s")
        gains.append(by_hand / ours)
    show("times sooner than hyperfine over Polygraphy", gains)


def reuse():
    """A fifth model, with fixed rounds so that both ways make the same builds of it."""
    shutil.copy(Path(onnx.__file__).parent / "backend/test/data/light/light_shufflenet.onnx", "fifth.onnx")
    alone = [*VERSUS, "compare", *TARGETS, "-m", "fifth.onnx", "--opt-level", "0,3", "--rounds", "3"]
    four = [*VERSUS, *REVIEW, "--rounds", "3"]
    timed([*four, "--out", "four"], check=False)
    ratios = []
    for trial in range(TRIALS):
        added = timed([*four, "-m", "fifth.onnx", "--reuse", "four", "--out", f"five-{trial}"], check=False)
        assert {each["model"] for each in samples(f"five-{trial}") if each["segment"] > 0} == {"fifth"}
        ratios.append(added / timed([*alone, "--out", f"alone-{trial}"], check=False))
    show("a fifth model with --reuse, against that model alone", ratios)


def containers():
    def pythons_of(out, stack):
        mounts, pythons = [f"--volume={path}:{path}:ro" for path in (BARE, Path("models").absolute())], {}
        for name, found in RunFolder.open(out).run.slots[0].environments.items():
            start = ["docker", "run", "-d", "--network=none", *mounts, found.image, "sleep", "3600"]
            container = subprocess.run(start, capture_output=True, text=True, check=True).stdout.strip()
            stack.callback(timed, ["docker", "rm", "-f", container])
            pythons[name] = ["docker", "exec", container, "python3"]
        return pythons

    base = ["--base-image", os.environ["BASE_IMAGE"]] if "BASE_IMAGE" in os.environ else []
    overhead("docker", pythons_of, "--run-in", "docker", *base)


def shards():
    """Two copies of one model, so that the shares are equal; fixed rounds, so that both ways make the same builds."""
    for name in "ab":
        make_models.write(Path(f"twins/{name}.onnx"), Path("models/resnet50.onnx").read_bytes())
    command = [*VERSUS, "compare", *TARGETS, "-m", "twins", "--rounds", "6"]
    cores = [["taskset", "-c", str(core)] for core in sorted(os.sched_getaffinity(0))[:2]]
    gains = []
    for trial in range(2 * TRIALS - 1):
        whole, joined, *parts = (f"{name}-{trial}" for name in ("whole", "joined", "half1", "half2"))
        one = timed([*cores[trial % 2], *command, "--out", whole], check=False)
        began = time.perf_counter()
        halves = [
            subprocess.Popen([*core, *command, f"--shard={index}/2", "--out", part], **QUIET)
            for index, (core, part) in enumerate(zip(cores, parts, strict=True), 1)
        ]
        for half in halves:
            half.wait()
        timed([*VERSUS, "report", *parts, "--out", joined], check=False)
        two = time.perf_counter() - began
        print(
            f"one core {one:.1f} s ({report(whole)['verdict']}), two shards {two:.1f} s ({report(joined)['verdict']})"
        )
        gains.append(one / two)
    show("two shards, times as fast", gains)


def small():
    for words in (["--help"], ["compare", "--help"]):
        print(f"versus {' '.join(words)}: {statistics.median(timed([*VERSUS, *words]) for _ in range(15)):.3f} s")

    make_models.write(Path("slow.onnx"), make_regressions.rotate_chain().SerializeToString())
    process = subprocess.Popen([*VERSUS, "compare", *TARGETS, "-m", "slow.onnx", "--out", "stopped"], **QUIET)
    wait_for(lambda: len(samples("stopped", "canary")) == 2, "the canaries")
    time.sleep(2)
    family, began = descendants(process.pid), time.perf_counter()
    process.send_signal(signal.SIGINT)
    wait_for(lambda: not any(map(is_alive, family)), "the build to end")
    ended = time.perf_counter() - began
    process.wait()
    print(
        f"Ctrl-C: the build ends in {ended:.2f} s, and versus, with its report, in {time.perf_counter() - began:.2f} s"
    )

    run = planned(models=[model(f"model-{index}") for index in range(500)])
    taken, began = samples_of(run, lambda _: [1 + step / 50 for step in range(20)]), time.perf_counter()
    Path("large.html").write_text(html.render(analyse(run, taken)))
    print(
        f"500 cases of 20 rounds: judged and written in {time.perf_counter() - began:.1f} s, "
        f"{Path('large.html').stat().st_size / 1e6:.1f} MB"
    )
    if chromium := shutil.which("chromium"):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            page, began = playwright.chromium.launch(executable_path=chromium).new_page(), time.perf_counter()
            page.goto(Path("large.html").absolute().as_uri())
            page.screenshot()
            print(f"500 cases: drawn by Chromium in {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (review, reuse, environments, containers, shards, small)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        set_up()
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name]()
