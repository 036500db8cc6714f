"""Makes a virtual environment with uv for each TensorRT or ONNX Runtime wheel on first use, and caches it."""

import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock
from uv import find_uv_bin

from versus.base.errors import MachineError, TargetError
from versus.base.events import Listener, Stop
from versus.base.paths import as_file_name, cache
from versus.base.record import short_hash
from versus.runtimes import pip_settings, scratch
from versus.runtimes.locks import held, is_held
from versus.runtimes.programs import run_to_its_end
from versus.targets.target import Product, Target, numbers
from versus.targets.wheel_table import needs_of

_READY = "versus-ready"
_NO_SUCH_WHEEL = ("No solution found", "no wheels", "not found in the package registry")
_OLDEST_MINOR = 8
"""Python 3.8 is the oldest that uv installs into."""


class _WrongPythonError(TargetError):
    """uv found no wheel to install, and names the version of Python as a reason."""


def uv(arguments: list[str], requirement: str, stop: Stop, other_python: str = "UV_PYTHON=3.11") -> None:
    """Runs uv, and raises an error with a fix if it fails. `other_python` is how the user picks another Python."""
    with scratch.temporary() as downloads:
        # uv's own cache would keep gigabytes in the home folder, which `versus clean` knows nothing of.
        environment = {"UV_CACHE_DIR": str(downloads)} | pip_settings.for_uv()
        status, output = run_to_its_end([find_uv_bin(), "--quiet", "--color", "never", *arguments], environment, stop)
    if not status:
        return
    excerpt = " ".join(output.split())[-900:]
    if any(sign in excerpt for sign in _NO_SUCH_WHEEL):
        fix = f"`versus versions` lists releases; {other_python} picks another Python for old wheels"
        message = f"there is no wheel of {requirement} for this Python and machine\n  {excerpt}\n  {fix}"
        if "Python" in output:
            raise _WrongPythonError(message)
        raise TargetError(message)
    if arguments[0] == "venv":
        python = arguments[arguments.index("--python") + 1]
        raise MachineError(
            f"{requirement} needs Python {python}, which uv can neither find nor download\n  {excerpt}\n"
            "  install it, or name one with UV_PYTHON"
        )
    raise MachineError(
        f"cannot install {requirement}\n  {excerpt}\n  check the network and the disk; "
        "UV_DEFAULT_INDEX names a mirror of PyPI, and WHEEL_STUB_PIP_INDEX_URL one of NVIDIA's index"
    )


def identity(requirement: str) -> list[object]:
    """The values from which an installation's cache key is made. For a local wheel, they include the file's date."""
    path = Path(unquote(requirement.partition("file://")[2]))
    modified = None
    if path.is_file():
        modified = path.stat().st_mtime_ns
    return [requirement, modified, *needs_of(requirement).companions]


def _python(requirement: str) -> str:
    """The Python to install into: ours, unless the wheel needs an older one, which uv finds or downloads."""
    newest = needs_of(requirement).newest_python
    chosen = os.environ.get("UV_PYTHON")
    if chosen:
        return chosen
    if not newest or numbers(newest) >= sys.version_info[:2]:
        return os.path.realpath(sys.executable)
    return _for_uv(newest)


def _for_uv(version: str) -> str:
    """What to ask uv for, to get a Python such as "3.10". uv sees only the version that pyenv has made current."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    return str(max(pyenv.glob(f"versions/{version}.*/bin/python"), default=version))


def folder_for(requirement: str) -> Path:
    """The folder in the cache for this requirement's virtual environment, whether or not it is installed yet."""
    name = as_file_name(requirement, longest=50)
    key = short_hash(identity(requirement), _python(requirement), os.uname().machine)
    return cache() / "environments" / f"{name}-{key}"


def is_ready(folder: Path) -> bool:
    """Whether the folder holds a virtual environment whose installation finished."""
    return (folder / _READY).exists() and (folder / "bin/python").exists()


def _install_lock(folder: Path) -> FileLock:
    return FileLock(folder.with_name(folder.name + ".lock"))


def _check_import(python: Path, product: Product, requirement: str) -> None:
    """Raises TargetError if the newly installed package cannot be imported by the environment's Python."""
    command = [str(python), "-I", "-c", f"import {product.package.replace('-', '_')}"]
    tried = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if tried.returncode:
        error_lines = tried.stderr.strip().splitlines()
        cause = f"it ended with status {tried.returncode}"
        if error_lines:
            cause = error_lines[-1]
        raise TargetError(
            f"{requirement} was installed, but does not import: {cause}\n"
            "  install what it lacks in an environment of your own, and name that as python:PATH"
        )


def _install(target: Target, folder: Path, stop: Stop) -> None:
    """Creates the target's virtual environment afresh, installs its wheel, and marks the environment as ready."""
    requirement = target.source
    try:
        _install_with(_python(requirement), requirement, folder, stop)
    except _WrongPythonError:
        # A release has wheels only for the Pythons of its day.
        if os.environ.get("UV_PYTHON") or not (nearest := _nearest_python_with_a_wheel(requirement, folder, stop)):
            raise
        _install_with(_for_uv(nearest), requirement, folder, stop)
    if target.product:
        stop.wait_for(_check_import, folder / "bin/python", target.product, requirement)
    (folder / _READY).touch()


def _nearest_python_with_a_wheel(requirement: str, folder: Path, stop: Stop) -> str | None:
    """Asks uv for which older Python, or the next newer one, it could install this. `folder` is any environment."""
    ours = sys.version_info.minor
    for minor in (ours - 1, ours + 1, *range(ours - 2, _OLDEST_MINOR - 1, -1)):
        version = f"3.{minor}"
        dry_run = ["pip", "install", "--dry-run", "--python", str(folder / "bin/python"), "--python-version", version]
        try:
            uv([*dry_run, requirement], requirement, stop)
        except TargetError:
            continue
        return version
    return None


def _install_with(base_python: str, requirement: str, folder: Path, stop: Stop) -> None:
    # The marker is written last, so whatever is here without it was cut off.
    shutil.rmtree(folder, ignore_errors=True)
    uv(["venv", "--no-project", "--python", base_python, str(folder)], requirement, stop)
    python = folder / "bin/python"
    uv(["pip", "install", "--python", str(python), requirement, *needs_of(requirement).companions], requirement, stop)


@contextmanager
def environment(target: Target, listener: Listener, stop: Stop) -> Iterator[Path]:
    """Gives the Python of the target's environment, installed if need be, and keeps `versus clean` from removing it."""
    folder = folder_for(target.source)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with held(_install_lock(folder), stop):
        if not is_ready(folder):
            with listener.showing(f"Installing {target.source}"):
                _install(target, folder, stop)
        marker = folder / f"in-use-{uuid.uuid4().hex}"
        in_use = FileLock(marker).acquire()
    try:
        with in_use:
            yield folder / "bin/python"
    finally:
        marker.unlink(missing_ok=True)


def remove_unused() -> Iterator[str]:
    """Removes the cached environments that no process is installing or using, and yields a description of each."""
    ends_in_a_hash = "*-" + "[0-9a-f]" * 12
    for folder in sorted((cache() / "environments").glob(ends_in_a_hash)):
        if not folder.is_dir() or is_held(Path(_install_lock(folder).lock_file)):
            continue
        with _install_lock(folder):
            if not any(is_held(marker) for marker in folder.glob("in-use-*")):
                (folder / _READY).unlink(missing_ok=True)
                shutil.rmtree(folder)
                yield f"environment {folder.name}"
