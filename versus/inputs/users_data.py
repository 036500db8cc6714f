"""Shares out the files of --inputs among the models of a run. Each file is opened and hashed only once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from versus.base.files import sha256
from versus.inputs import binding
from versus.inputs.files import Stored
from versus.inputs.scored import other_arrays
from versus.models.model import InputFile
from versus.models.request import InputSource
from versus.models.tensors import Input


@dataclass(frozen=True)
class ModelData:
    """The user's input files that belong to one model, and which of its inputs they cover."""

    files: list[InputFile]
    covered: list[str]
    """The inputs that have values in every sample."""
    shapes: dict[str, list[list[int]]]
    """The shape of each of the user's tensors, by the name of its input. Raw files have no shape, and are left out."""


class UsersData:
    """Matches the tensors in the user's files to each model's inputs, and remembers which ones no model took."""

    def __init__(self) -> None:
        self._opened: dict[InputSource, tuple[InputFile, list[list[Stored]]]] = {}
        self._claimed: set[int] = set()
        self._has_uncovered_inputs = False

    def for_model(self, sources: Sequence[InputSource], inputs: list[Input], is_scored: bool = False) -> ModelData:
        """Finds the files that hold values for these inputs. With `is_scored`, the model also takes their labels."""
        opened = [self._open(source) for source in sources]
        stored = []
        for _, groups in opened:
            stored += groups
        assigned = binding.assign_to_inputs(stored, inputs)

        taken = list(assigned)
        if is_scored:
            taken += other_arrays(stored, assigned)
        used: set[int] = set()
        for group in taken:
            used.update(map(id, group.values()))
        self._claimed |= used
        files = []
        for file, groups in opened:
            if any(id(tensor) in used for tensor in chain.from_iterable(groups)):
                files.append(file)

        covered = []
        for item in inputs:
            if assigned and all(item.name in group for group in assigned):
                covered.append(item.name)
            elif sources and item.can_be_fed:
                self._has_uncovered_inputs = True
        return ModelData(files=files, covered=covered, shapes=_shapes_by_input(assigned, inputs))

    def _open(self, source: InputSource) -> tuple[InputFile, list[list[Stored]]]:
        if source not in self._opened:
            groups = binding.open_source(source)
            file = InputFile(path=source.path, name=source.name, digest=sha256([Path(source.path)]))
            self._opened[source] = file, groups
        return self._opened[source]

    def _left_over(self) -> tuple[list[Stored], list[Stored]]:
        """Splits the tensors that no model has taken into those that can be ignored and those that are a mistake.

        A named array beside a file's inputs, such as the labels for a score, can be passed over if every input has its
        values. Otherwise it may be an input whose name is misspelt.
        """
        spare, mistaken = [], []
        for _, groups in self._opened.values():
            for group in groups:
                left = [tensor for tensor in group if id(tensor) not in self._claimed]
                may_be_spare = len(left) < len(group) and not self._has_uncovered_inputs
                for tensor in left:
                    if may_be_spare and tensor.name is not None:
                        spare.append(tensor)
                    else:
                        mistaken.append(tensor)
        return spare, mistaken

    def spare_names(self) -> list[str]:
        """The names of the arrays that lie beside the inputs, and that nothing in this run reads."""
        spare, _ = self._left_over()
        return list(dict.fromkeys(str(tensor.name) for tensor in spare))

    def unclaimed(self, inputs: list[Input]) -> list[str]:
        """Error messages for the tensors that fit no input. A mistake that is repeated in many files gets one."""
        _, mistaken = self._left_over()
        alike: dict[object, list[Stored]] = defaultdict(list)
        for tensor in mistaken:
            if tensor.name:
                alike[tensor.name].append(tensor)
            else:
                alike[tensor.dtype, tuple(tensor.shape)].append(tensor)
        return [binding.unclaimed_message(tensors, inputs) for tensors in alike.values()]


def _shapes_by_input(groups: list[binding.Group], inputs: list[Input]) -> dict[str, list[list[int]]]:
    """The shapes of the user's samples for each input, as far as their files give any."""
    shapes: dict[str, list[list[int]]] = {}
    for item in inputs:
        for group in groups:
            if item.name not in group:
                continue
            shape = binding.one_samples_shape(item, group[item.name])
            if shape is not None:
                shapes.setdefault(item.name, []).append(shape)
    return shapes
