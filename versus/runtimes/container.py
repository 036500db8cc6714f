"""A worker in a container that is kept for the whole run.

The supervisor is the container's main process, and its standard input is our connection. If versus dies, the
input closes, the supervisor exits and Docker removes the container.
"""

import os
import shlex
import socket
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docker.errors import APIError
from docker.types import DeviceRequest, Mount

from versus.events import Listener, Stop
from versus.runtimes import staging
from versus.runtimes.base import SUPERVISOR, WORKER_FILES, Bundle, Runtime
from versus.runtimes.engine import LABEL, Engine, doing
from versus.runtimes.locks import owner

# Through bash where there is one: NGC's images set up the driver's compatibility libraries from BASH_ENV.
_SCRIPT = (
    'cd "$(mktemp -d)" && cp -r /opt/versus/versus_worker . && unset PYTHONDONTWRITEBYTECODE PYTHONSAFEPATH && '
    f'exec "$(command -v python3 || echo python)" -m {SUPERVISOR}'
)
_COMMAND = ["sh", "-c", f"if command -v bash >/dev/null; then exec bash -c {shlex.quote(_SCRIPT)}; fi; {_SCRIPT}"]


@dataclass(frozen=True)
class Allowance:
    """What the container gets of its machine."""

    gpu: str | None = None
    docker_runtime: str | None = None
    memory_limit: int | None = None


class ContainerRuntime(Runtime):
    limits_memory = True

    def __init__(
        self,
        name: str,
        stop: Stop,
        listener: Listener,
        engine: Engine,
        image: dict[str, Any],
        bundles: Sequence[Bundle],
        allowance: Allowance,
    ) -> None:
        super().__init__(name, stop)
        self._listener, self._engine, self._description, self._bundles = listener, engine, image, bundles
        self._allowance, self._mount = allowance, engine.is_here
        self._container: str | None = None
        self._socket: Any = None
        self.image, self.gpu = image["Id"], "0" if allowance.gpu else None
        digest = (image.get("RepoDigests") or [image["Id"]])[0].rpartition("@")[2]
        self.facts.update({"Runs in": f"Docker {engine.info.get('ServerVersion', '')}", "Image digest": digest})

    def start(self) -> None:
        super().start()
        paths = [f"{staging.ROOT}/{name}" for bundle in self._bundles for name in staging.layout(bundle)]
        if self._mount and self.ask({"action": "check", "paths": paths})["unreadable"]:
            # SELinux, a remapped user or an image that does not run as root: copies are readable by anyone.
            self.close()
            self._mount = False
            super().start()

    def _launch(self) -> Iterator[bytes]:
        api = self._engine.api
        with doing(f"start {self.name}"):
            self._container = self._create_with_models()
            worker = [(f"opt/versus/versus_worker/{file.name}", file) for file in WORKER_FILES]
            api.put_archive(self._container, "/", b"".join(staging.tar_stream(worker)))
            self._attached = api.attach_socket(self._container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self._socket = getattr(self._attached, "_sock", self._attached)
            # A build may be silent for longer than any time-out of the SDK.
            self._socket.settimeout(None)
            api.start(self._container)
        return _frames(self._socket)

    def _create_with_models(self) -> str:
        if self._mount:
            try:
                return self._create(staging.mounts(self._bundles))
            except APIError as error:
                # The engine does not see our files: versus runs in a container itself, or Docker in a virtual machine.
                if "mount" not in str(error.explanation).lower():
                    raise
                self._mount = False
        return self._create(staging.copies(self._engine, str(self.image), self._bundles, self._listener, self._stop))

    def _create(self, mounts: list[Mount]) -> str:
        api, allowance = self._engine.api, self._allowance
        by_request = allowance.gpu and not allowance.docker_runtime
        cores = os.sched_getaffinity(0) if self._engine.is_here else set()
        config = api.create_host_config(
            auto_remove=True,
            network_mode="none",
            security_opt=["no-new-privileges"],
            log_config={"type": "none"},  # type: ignore[arg-type]
            mounts=mounts,
            device_requests=[DeviceRequest(device_ids=[str(allowance.gpu)], capabilities=[["gpu"]])]
            if by_request
            else None,
            runtime=allowance.docker_runtime,
            mem_limit=allowance.memory_limit,
            memswap_limit=allowance.memory_limit,
            cpuset_cpus=",".join(map(str, sorted(cores)))
            if 0 < len(cores) < self._engine.info["NCPU"] == os.cpu_count()
            else None,
        )
        # A script that sets things up and hands over is kept; a program, such as a server, is not.
        entrypoint = self._description["Config"].get("Entrypoint") or []
        hands_over = any(part.endswith(".sh") or "entrypoint" in part for part in entrypoint)
        created = api.create_container(
            str(self.image),
            _COMMAND if hands_over else _COMMAND[1:],
            entrypoint=None if hands_over else _COMMAND[:1],
            environment={
                "NVIDIA_VISIBLE_DEVICES": allowance.gpu or "void",
                "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
            },
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
            host_config=config,
            labels={LABEL: owner()},
        )
        return str(created["Id"])

    def _write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def path(self, bundle: Bundle) -> str:
        return f"{staging.ROOT}/{next(iter(staging.layout(bundle)))}"

    def close(self) -> None:
        if self._socket:
            for end in (lambda: self._socket.shutdown(socket.SHUT_RDWR), self._socket.close):
                with suppress(OSError):
                    end()
        if self._container:
            self._engine.remove(self._container)
        self._socket = self._container = None


def _frames(connection: Any) -> Iterator[bytes]:
    """The payloads of Docker's multiplexed stream. The SDK's own reader does not work over the ssh program."""

    def exactly(size: int) -> bytes:
        data = b""
        while len(data) < size and (more := connection.recv(size - len(data))):
            data += more
        return data

    while len(header := exactly(8)) == 8:
        yield exactly(struct.unpack(">4xI", header)[0])
