"""What a search needs from the machine on which its case is measured."""

from typing import Protocol

from versus.judge.case import JudgedCase
from versus.models.model import Model
from versus.models.overflow import Pinned
from versus.plan.case import Build, Case
from versus.plan.side import Side


class Workshop(Protocol):
    """The work that a search can ask a machine to do for one case. `versus.jobs.workshop` implements it."""

    @property
    def model(self) -> Model:
        """The case's model, with all the copies of its file that have been made so far."""

    @property
    def baseline(self) -> Side:
        """The case's baseline, with the settings that the user asked for."""

    @property
    def candidate(self) -> Side:
        """The case's candidate, with the settings that the user asked for."""

    def planned(self) -> list[Case]:
        """The cases that are planned on this machine, including alternatives that an earlier search added."""

    def plan(self, case: Case) -> None:
        """Adds a case to the plan, or replaces the one that has its id."""

    def measure(self) -> None:
        """Builds and measures whatever the plan still needs for the case's model."""

    def judged_case(self) -> JudgedCase:
        """The case itself, judged on all the samples so far."""

    def judged_alternatives(self) -> list[JudgedCase]:
        """The case's planned alternatives, judged on all the samples so far."""

    def operators(self) -> set[str]:
        """The ONNX operators in the file that the candidate builds."""

    def chosen_pins(self) -> Pinned:
        """The nodes that must stay in FP32 for a simulation of FP16 to pass. Empty if there are none."""

    def cautious_pins(self) -> list[Pinned]:
        """Ever larger sets of nodes to keep in FP32, for an engine that is wrong where the simulation was right."""

    def pins_for_the_wrong_part(self) -> Pinned:
        """The nodes of the smallest part of the model that gives wrong outputs. Empty if no such part was found."""

    def convert_for(self, build: Build) -> bool:
        """Makes the FP16 copy of the model that a build lacks. Returns True if the build must now be planned again."""

    def fold_constants(self) -> str | None:
        """Copies the candidate's file with its constants folded. Returns the copy's key, or None if nothing folds."""
