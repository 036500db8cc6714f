import json
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest
from hypothesis import settings

from tests.inputs import make_models, make_regressions
from tests.support.made_up_runs import model, planned, samples_of
from tests.support.nasty_text import NASTY
from tests.support.scripted_models import compile_driver, double
from versus.explain.analysis import analyse

settings.register_profile("quick", derandomize=True, max_examples=150, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure():
    # Without bytecode, each of some thousand workers would compile NumPy anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # NumPy's threads spin for a while in every process that imports it, and no test multiplies large matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A shell's `&` and nohup ignore these signals, and so would every program that a test starts and then signals.
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "rig" in item.fixturenames:
            item.add_marker("rig")
        if "rig" in item.fixturenames or item.get_closest_marker("ngc"):
            item.add_marker("slow")


def need(condition, reason):
    """Skips with the reason; in CI, where everything is installed, a skip would hide a fault."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def private_machine(request, tmp_path, monkeypatch):
    """Each test has its own folder and locks, and reaches no Docker engine or GPU but those that it is given."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VERSUS_CACHE", str(request.config.cache.mkdir("versus")))
    monkeypatch.setenv("UV_CACHE_DIR", os.environ.get("UV_CACHE_DIR", str(Path.home() / ".cache/uv")))
    monkeypatch.setenv("VERSUS_DEBUG", "1")
    # scikit-learn sets these as it is imported, and a run would take them for variables that change a build.
    for name in ("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK"):
        monkeypatch.delenv(name, raising=False)
    if not request.node.get_closest_marker("ngc"):
        monkeypatch.setenv("VERSUS_LOCKS", str(tmp_path / "locks"))
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker-config"))
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """Awkward models, real regressions, and onnx's weightless ResNet-50 and SqueezeNet."""
    folder = tmp_path_factory.mktemp("inputs")
    make_models.main([str(folder)])
    make_regressions.main([str(folder)])
    for name in ("resnet50", "squeezenet"):
        shutil.copy(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx", folder / f"{name}.onnx")
    return folder


@pytest.fixture
def trt(tmp_path):
    """`trt("8.0", "8.5")` gives targets that hold the double of those releases."""
    return lambda *releases, **options: [double(tmp_path, release, **options) for release in releases]


@pytest.fixture
def rig(monkeypatch):
    need("VERSUS_TEST_RIG" in os.environ, "needs a Docker engine of its own: run `python -m tests.rigs pytest` as root")
    found = SimpleNamespace(**json.loads(os.environ["VERSUS_TEST_RIG"]))
    monkeypatch.setenv("DOCKER_HOST", found.docker)
    monkeypatch.setenv("SLURM_CONF", found.slurm)
    monkeypatch.setenv("PATH", f"{found.path}:{os.environ['PATH']}")
    found.ngc = ["--registry", found.registry, "--gpu", "none"]
    found.wheels = ["--run-in", "docker", "--base-image", found.base]
    return found


@pytest.fixture
def apptainer(rig, tmp_path, monkeypatch):
    """A machine that has Apptainer, and no Docker."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{rig.apptainer}")
    return rig


@pytest.fixture(scope="session")
def gpu_library(tmp_path_factory):
    need(shutil.which("cc"), "the double of the GPU driver needs a C compiler")
    return compile_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def gpu(gpu_library, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(gpu_library))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


@pytest.fixture
def nasty():
    run = planned(["8.0", "8.5", "8.6", "10.0", "10.8"], [model(NASTY), model("fine")])
    failure = {"status": "build-error", "error": NASTY, "errors": [NASTY], "stages": {"build": "build-error"}}
    return analyse(
        run, samples_of(run, lambda b: [failure] * 2 if (b.target, b.model) == ("8.5", NASTY) else [1, 1.01, 1.02])
    )
