"""A host with several GPUs: in the runtime that starts nothing, or on the double of the driver."""

import os
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import pytest

from tests.support.fake_runtime import FakeConnection, World, faked
from versus.store.folder import RunFolder

DOUBLED_UUIDS = [f"GPU-00000000-0000-0000-0000-00000000000{number}" for number in (1, 2)]
"""Those of the driver's double, with FAKE_GPU_COUNT=2."""
needs_two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="each GPU needs a core of its own")


def assert_each_had_its_gpu_and_cores(folder="run"):
    """Goes by what the workers on the two doubled GPUs saw."""
    slots = RunFolder.open(folder).run.slots[1:]
    for slot, uuid in zip(slots, DOUBLED_UUIDS, strict=True):
        seen = {(found.gpu.uuid, found.facts["Cores"]) for found in slot.environments.values()}
        assert seen == {(uuid, str(len(slot.share.cores)))}
    assert set(slots[0].share.cores).isdisjoint(slots[1].share.cores)


@dataclass
class Machine:
    gpus: dict = field(default_factory=lambda: {"0": "T4", "1": "T4"})
    """Each one's name, by its index."""
    cores: int = 8
    before: Callable = lambda index, request: None
    """Called with every request, and the index of the GPU that it is for. It may raise."""
    hangs: str | None = None
    """A model whose build goes on until the run is stopped."""


def uuid_of(index):
    return f"GPU-{index * 4}"


@contextmanager
def on_machine(machine, world=None):
    ask = FakeConnection.ask

    def ask_there(connection, request):
        if request["action"] == "inventory":
            gpus = {index: uuid_of(index) for index in machine.gpus}
            return {"gpus": gpus, "cores": [[core] for core in range(machine.cores)], "usable_cores": machine.cores}
        index = next((index for index in machine.gpus if connection.gpu in (index, uuid_of(index))), None)
        machine.before(index, request)
        if machine.hangs and request.get("model", "").endswith(f"/{machine.hangs}.onnx"):
            connection._stop.sleep(20)
        reply = ask(connection, request)
        if "capabilities" not in reply or index is None:
            return reply
        name = machine.gpus[index]
        gpu = {"index": int(index), "uuid": uuid_of(index), "name": name, "driver": "550.54"}
        return reply | {"gpu": gpu | {"compute_capability": "7.5" if name == "T4" else "8.0"}, "variables": {}}

    with (
        faked(world or World()) as world,
        mock.patch.object(FakeConnection, "ask", ask_there),
    ):
        yield world
