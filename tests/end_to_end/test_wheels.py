import os
import platform
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.command_line import compare, versus
from versus.base.errors import TargetError
from versus.base.events import Listener, Stop
from versus.runtimes import wheels
from versus.targets.names import read_target

SMALL = "six==1.16.0"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VERSUS_CACHE", str(tmp_path / "cache"))


class Installs(Listener):
    count = 0

    def progress(self, *_):
        self.count += 1


def use(listener):
    with wheels.environment(read_target(f"pip:{SMALL}"), listener, Stop()) as python:
        return bool(list(python.parent.parent.rglob("six.py")))


@pytest.mark.network
def test_two_runs_at_once_install_once():
    listener = Installs()
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(use, [listener] * 3)) == [True] * 3
    assert listener.count == 1


@pytest.mark.network
def test_an_install_that_was_cut_off_is_made_again():
    (wheels.folder_for(SMALL) / "bin").mkdir(parents=True)
    (wheels.folder_for(SMALL) / "bin/python").write_text("half")
    assert use(Listener())


@pytest.mark.network
def test_clean_leaves_what_is_in_use_or_not_ours():
    mine = wheels.folder_for(SMALL).with_name("mine")
    mine.mkdir(parents=True)
    with wheels.environment(read_target(f"pip:{SMALL}"), Listener(), Stop()) as python:
        assert "Nothing to remove" in versus("clean")
    assert "Removed environment six" in versus("clean")
    assert not python.exists()
    assert mine.exists()


@pytest.mark.network
def test_a_release_with_no_wheel(inputs):
    assert "there is no wheel of tensorrt-rtx==1.99.*" in compare(
        "rtx-1.99", "rtx-1.7", "-m", inputs / "plain.onnx", expect=4
    )


def write_wheel(name, version, tag, module):
    with zipfile.ZipFile(f"{name}-{version}-{tag}.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{name}.py", module)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.mark.network
def test_a_release_with_no_wheel_for_our_python_gets_the_nearest_python_that_has_one(monkeypatch):
    for python in ("cp38-cp38", "cp310-cp310"):
        write_wheel("versus_test_release", "1.0", f"{python}-linux_{platform.machine()}", "")
    monkeypatch.setenv("UV_FIND_LINKS", os.getcwd())
    monkeypatch.delenv("UV_PYTHON", raising=False)
    with wheels.environment(read_target("pip:versus_test_release==1.0"), Listener(), Stop()) as python:
        assert (python.parent.parent / "lib/python3.10/site-packages/versus_test_release.py").exists()


def test_a_wheel_that_does_not_import_is_never_ready():
    module = "raise ImportError('libcudnn.so.8: cannot open shared object file')"
    write_wheel("tensorrt", "8.5.9", "py3-none-any", module)
    target = read_target("pip:tensorrt-8.5.9-py3-none-any.whl")
    with (
        pytest.raises(TargetError, match="does not import: ImportError: libcudnn"),
        wheels.environment(target, Listener(), Stop()),
    ):
        pass
    assert not wheels.is_ready(wheels.folder_for(target.source))
