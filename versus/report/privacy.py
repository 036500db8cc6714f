"""Takes the user's name, hosts, folders and secrets out of a run before it leaves the building."""

import getpass
import os
import platform
import re
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from versus.models.model import Attachment
from versus.paths import cache
from versus.plan.pairing import PlanNote
from versus.spec.placement import Placement
from versus.store.run import Run
from versus.store.sample import Sample
from versus.targets.images import REGISTRY
from versus.targets.target import Origin, Target

A = TypeVar("A", bound=Attachment)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|API_?KEY|ACCESS_KEY|PRIVATE_KEY|_KEY$")
_SHORTEST_SECRET = 6
_HOMES = re.compile(r"(?<![\w.])/(?:home|Users)/[^/\s'\"]+")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
_FOLDERS = re.compile(
    r"(?<![\w/:.])(?:~|<folder>|/(?:tmp|mnt|data|srv|scratch|var|root|opt))(?:/[^/\s'\":]+)*/(?=[^/\s])"
)


class Scrubber:
    def __init__(self, exact: dict[str, str], words: dict[str, str]) -> None:
        """`exact` texts are replaced wherever they stand, `words` only where they stand alone."""
        self._stand_ins = {text: other for text, other in (words | exact).items() if len(text) > 1}
        self._pattern = re.compile(
            "|".join(
                re.escape(text) if text in exact else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
                for text in sorted(self._stand_ins, key=len, reverse=True)
            )
        )

    @classmethod
    def for_this_machine(cls, run: Run) -> "Scrubber":
        exact = {
            value: "<secret>"
            for name, value in os.environ.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        }
        paths = [item.path for model in run.models for item in model.attachments()]
        paths += [path for path in (run.spec.out, run.spec.junit) if path]
        paths += [model.source for model in run.models] + [
            target.source for target in run.targets if target.origin is Origin.PYTHON
        ]
        folders = {str(Path(path).parent) for path in paths if os.path.isabs(path)} | {str(cache()), str(Path.home())}
        exact |= dict.fromkeys(folders - {"/", "/usr/bin", "/usr/local/bin"}, "<folder>")
        words = {platform.node(): "host", platform.node().split(".")[0]: "host", getpass.getuser(): "user"}
        words |= {home.rpartition("/")[2]: "user" for path in paths for home in _HOMES.findall(path)}
        for number, host in enumerate(dict.fromkeys(slot.host for slot in run.slots), 1):
            parts = urlsplit(host)
            words |= {parts.username or "": "user", parts.hostname or "": f"host-{number}", host: f"host-{number}"}
        for image in (
            run.spec.placement.base_image or "",
            *(target.source for target in run.targets if target.origin is Origin.IMAGE),
        ):
            registry = image.split("/")[0]
            if "/" in image and registry != REGISTRY and re.search(r"[.:]", registry):
                exact[image.rpartition("/")[0]] = exact[registry] = "registry.invalid"
        return cls(exact, words)

    def text(self, text: str) -> str:
        text = self._pattern.sub(lambda match: self._stand_ins[match[0]], _CREDENTIALS.sub("", text))
        return _FOLDERS.sub("<folder>/", _HOMES.sub("~", text))

    def _texts(self, texts: list[str]) -> list[str]:
        return [self.text(text) for text in texts]

    def sample(self, sample: Sample) -> Sample:
        texts = {
            "errors": self._texts(sample.errors),
            "warnings": self._texts(sample.warnings),
            "error": self.text(sample.error),
        }
        runs = {name: ran.but(error=self.text(ran.error)) for name, ran in sample.profile_runs.items()}
        return sample.but(
            profile_runs=runs, host=self.text(sample.host), target=self._id(sample.target), log=None, **texts
        )

    def _id(self, name: str) -> str:
        """Only an interpreter's or an image's id is made from the user's own words."""
        return self.text(name) if ":" in name else name

    def _target(self, target: Target) -> Target:
        source = self.text(target.source)
        if target.origin is Origin.IMAGE and target.product:
            source = f"{REGISTRY}/nvidia/tensorrt:{target.source.rpartition(':')[2]}"
        return target.but(
            id=self._id(target.id),
            asked=self.text(target.asked),
            source=source,
            varies=target.varies and self._id(target.varies),
        )

    def run(self, run: Run) -> Run:
        def file(item: A) -> A:
            return item.but(path=Path(item.path).name)

        def note(item: PlanNote) -> PlanNote:
            return item.but(target=item.target and self._id(item.target))

        models = [
            model.but(
                file=file(model.file),
                source=Path(model.source).name,
                target_files={key: file(other) for key, other in model.target_files.items()},
                plugins=[file(plugin) for plugin in model.plugins],
                calibration=model.calibration and file(model.calibration),
                input_files=[file(each) for each in model.input_files],
            )
            for model in run.models
        ]
        slots = [
            slot.but(
                host=self.text(slot.host),
                address=None,
                referee_error=slot.referee_error and self.text(slot.referee_error),
                error=slot.error and self.text(slot.error),
                targets=[self._id(name) for name in slot.targets],
                environments={self._id(name): environment for name, environment in slot.environments.items()},
                pairings=[
                    pairing.but(
                        baseline=pairing.baseline.but(target=self._id(pairing.baseline.target)),
                        candidate=pairing.candidate.but(target=self._id(pairing.candidate.target)),
                        notes=[note(each) for each in pairing.notes],
                        unsupported=pairing.unsupported and note(pairing.unsupported),
                    )
                    for pairing in slot.pairings
                ],
            )
            for slot in run.slots
        ]
        placement = run.spec.placement
        spec = run.spec.but(
            targets=[self._target(target) for target in run.targets],
            reuse=None,
            review=run.spec.review and Path(run.spec.review).name,
            variations={self._id(name): each for name, each in run.spec.variations.items()},
            placement=Placement(
                runtime=placement.runtime,
                forbids_gpu=placement.forbids_gpu,
                base_image=placement.base_image and self.text(placement.base_image),
                docker_runtime=placement.docker_runtime,
                memory_limit=placement.memory_limit,
            ),
        )
        return run.but(models=models, slots=slots, spec=spec)
