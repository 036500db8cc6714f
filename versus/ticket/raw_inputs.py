"""Writes a ticket's input values in the form that trtexec reads: a raw file for each input."""

import json
from pathlib import Path

import numpy as np

from versus.inputs.feeds import TensorAt
from versus.judge.case import JudgedCase
from versus.models.model import Model
from versus.models.port import Port
from versus.plan.case import Pair
from versus.report.logs import ROLES
from versus.report.trtexec import InferenceSetup
from versus.store.sample import Sample
from versus.targets.capabilities import type_in_engine
from versus.ticket.inputs import inputs_name


def write_raw_inputs(
    case: JudgedCase, model: Model, packed: dict[str, Path], scratch: Path
) -> tuple[dict[str, Path], Pair[InferenceSetup]]:
    """Converts the input values that `packed` holds for `repro.py`, if any, into raw files for trtexec.

    Returns those files, keyed by their paths in the archive, and how each side's trtexec is to run its engine.
    """
    workload = case.lead_row.workload
    sizes = model.sizes_at(case.planned.settings.batch, workload.profile or None)
    files: dict[str, Path] = {}
    setups = []
    for role, build, samples in zip(ROLES, case.planned.builds, case.samples, strict=True):
        stem = f"inputs/{inputs_name(case, role)}"
        offers = case.slot.environments[build.target].capabilities
        index = {}
        if f"{stem}.json" in packed and offers.product.makes_engines:
            index = json.loads(packed[f"{stem}.json"].read_text())
        shapes, file_of_input = {}, {}
        for number, (name, fields) in enumerate(index.items(), 1):
            tensor = TensorAt(**fields)
            values = np.fromfile(packed[f"{stem}.bin"], np.uint8, tensor.size, offset=tensor.offset).view(tensor.dtype)
            if sizes[name].values:
                # Some releases read the file of an INT64 shape tensor as INT32. Every one takes it from --shapes.
                shapes[name] = values.tolist()
                continue
            shapes[name] = tensor.shape
            dtype = type_in_engine(tensor.dtype, offers.trtexec_release)
            if build.settings.input_format and (port := _binding_called(name, samples)):
                if port.format != "linear":
                    # The builder chooses among such layouts, so trtexec is left to make up its own values.
                    continue
                dtype = port.dtype
            place = f"{stem}-{number}.{dtype}.bin"
            file_of_input[name] = place
            files[place] = scratch / Path(place).name
            values.astype(dtype, copy=False).tofile(files[place])
        setups.append(InferenceSetup(workload=workload, shapes=shapes, files=file_of_input))
    return files, Pair(*setups)


def _binding_called(name: str, samples: list[Sample]) -> Port | None:
    """The engine's binding of that name, as the first sample that has it recorded it."""
    for sample in samples:
        for port in sample.details.interface:
            if port.name == name:
                return port
    return None
