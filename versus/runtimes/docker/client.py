"""A Docker engine: reaching it, pulling from registries, and saying what went wrong in words."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, NotFound
from docker.utils import parse_repository_tag

from versus.errors import InputError, MachineError, TargetError
from versus.events import Listener, Stop
from versus.units import show_bytes

LABEL = "dev.versus"
"""On everything that versus makes; a container's value is its owner."""
FAILURES = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)
TOOLKIT_FIX = (
    "install the NVIDIA Container Toolkit, run `nvidia-ctk runtime configure --runtime=docker` and restart Docker: "
    "https://docs.nvidia.com/datacenter/cloud-native/container-toolkit/latest/install-guide.html"
)
_CALL_SECONDS = 600
_NO_SUCH_IMAGE = ("manifest unknown", "not found", "no matching manifest")
_FIXES = (
    (("could not select device driver", "failed to discover gpu vendor"), TOOLKIT_FIX),
    (("unknown device",), "choose a GPU that `nvidia-smi -L` lists, with --gpu"),
    (
        ("nvidia-container-cli", "requirement error"),
        "check that `nvidia-smi` works there, and that the driver is new enough",
    ),
    (("no space left",), "free some of Docker's disk; `versus clean` and `docker image prune` help"),
    (("unknown runtime", "invalid runtime"), "give --docker-runtime a name that `docker info` lists"),
    (_NO_SUCH_IMAGE, "check the name and tag; `versus versions` lists NGC's"),
    (
        ("unauthorized", "denied"),
        "check the name, and `docker login`; NGC needs no login, but a stale one breaks pulls",
    ),
    (("dial tcp", "no such host", "timeout"), "check the network, or name a mirror with --registry"),
)


def explained(doing: str, text: str) -> MachineError:
    fix = next(
        (fix for signs, fix in _FIXES if any(sign in text.lower() for sign in signs)), "check that Docker is running"
    )
    missing = any(sign in text.lower() for sign in _NO_SUCH_IMAGE)
    return (TargetError if missing else MachineError)(f"Docker could not {doing}: {text.strip()}\n  {fix}")


@contextmanager
def doing(what: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise explained(what, str(error.explanation if isinstance(error, APIError) else error)) from None


class DockerClient:
    def __init__(self, address: str | None) -> None:
        """`address` is a context's name or a URL; None is the engine that `docker` itself would use."""
        self.address = address
        options: dict[str, Any] = {"use_ssh_client": True, "timeout": 15}
        try:
            if address is None:
                sdk = docker.from_env(**options)
            elif "://" in address:
                sdk = docker.DockerClient(address, **options)
            elif docker.ContextAPI.get_context(address):
                sdk = docker.DockerClient.from_context(address, **options)
            else:
                sdk = docker.DockerClient(_endpoint(address), **options)
            self.api = sdk.api
            self.info: dict[str, Any] = self.api.info()
        except (*FAILURES, OSError) as error:
            raise MachineError(_unreachable(address, str(error))) from None
        self.api.timeout = _CALL_SECONDS

    @property
    def is_here(self) -> bool:
        return self.api.base_url == "http+docker://localhost" and self.address is None

    def find(self, image: str) -> dict[str, Any] | None:
        with doing(f"look for {image}"):
            try:
                return dict(self.api.inspect_image(image))  # type: ignore[no-untyped-call]
            except NotFound:
                return None

    def obtain(self, image: str, listener: Listener, stop: Stop) -> dict[str, Any]:
        """The image's description, after pulling it if the engine lacks it."""
        if found := self.find(image):
            return found
        stop.wait_for(self._pull, image, listener, stop)
        if found := self.find(image):
            return found
        raise explained(f"pull {image}", "the pull ended early")

    def _pull(self, image: str, listener: Listener, stop: Stop) -> None:
        repository, tag = parse_repository_tag(image)
        task = f"Pulling {image}" + (f" on {self.address}" if self.address else "")
        layers: dict[str, tuple[int, int]] = {}
        listener.progress(task, 0, None)
        try:
            with doing(f"pull {image}"):
                for event in self.api.pull(repository, tag or "latest", stream=True, decode=True):
                    stop.check()
                    # A pull that fails halfway still answers 200; the error is an event.
                    if "errorDetail" in event or "error" in event:
                        raise explained(f"pull {image}", event.get("errorDetail", {}).get("message") or event["error"])
                    detail = event.get("progressDetail") or {}
                    if event.get("status") == "Downloading" and detail.get("total"):
                        layers[event["id"]] = (detail.get("current", 0), detail["total"])
                        done, total = map(sum, zip(*layers.values(), strict=True))
                        listener.progress(task, done, total, f"{show_bytes(done)} of {show_bytes(total)}")
        finally:
            listener.finish(task)

    def remove(self, container: str) -> None:
        """Waits until the container is gone. An engine that has died removes it when it starts again."""
        try:
            try:
                self.api.remove_container(container, force=True, v=True)
            except APIError as error:
                if error.status_code == 409:
                    self.api.wait(container, timeout=30, condition="removed")
        except (*FAILURES, OSError):
            return

    def close(self) -> None:
        try:
            self.api.close()
        except OSError:
            return


def _endpoint(context: str) -> str:
    """Asks the docker program, since the SDK finds no context until a config.json exists."""
    command = ["docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}", "--", context]
    if shutil.which("docker") and (asked := subprocess.run(command, capture_output=True, text=True)).returncode == 0:
        return asked.stdout.strip()
    raise InputError(
        f"--host {context}: no Docker context has that name\n  see `docker context ls`, or write ssh://{context}"
    )


def _unreachable(address: str | None, error: str) -> str:
    address = address or os.environ.get("DOCKER_HOST")
    if address and address.startswith("ssh://"):
        return f"cannot reach Docker on {address}\n  `ssh {address} docker version` must work, with no password asked"
    where = f" at {address}" if address else ""
    if "Permission denied" in error:
        return f"you may not use the Docker engine{where}\n  run `sudo usermod -aG docker $USER`, and log in again"
    if address or shutil.which("dockerd"):
        return f"no Docker engine answers{where}\n  start it (`sudo systemctl start docker`), or check DOCKER_HOST"
    return "no Docker engine is installed or running\n  install it: https://docs.docker.com/engine/install/"
