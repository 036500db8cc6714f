"""Replays the review in reports/h100-t5-overflow through the real loop, with engines drawn from its samples.

8.5 makes two kinds of engine: a large one that is right, and a small one that gives zeros. 8.6 gives zeros unless the
overflowing nodes are pinned.
"""

import json
import random
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.support.fake_runtime import HEALTHY, Behaviour, FakeConnection, World, outcome_of
from tests.support.scripted_models import overflowing
from versus.search.proof import is_proven
from versus.store.sample import REFEREE

LARGE, SMALL, UNPINNED, PINNED = "large", "small", "unpinned", "pinned"
_TIMES = ("build_seconds", "latency_seconds", "graph_latency_seconds")
_SCALES = {LARGE: 1, SMALL: 0, UNPINNED: 0, PINNED: 1.004}


class Replayed(NamedTuple):
    builds: int
    """Every build of the model, timed or not."""
    verdict: str
    is_proven: bool
    """Whether the pins were shown to be fit to ship."""


@cache
def _recorded():
    """The metrics of each recorded engine, by its kind."""
    by_kind = defaultdict(list)
    for line in (Path(__file__).parents[2] / "reports/h100-t5-overflow/samples.jsonl").read_text().splitlines():
        sample = json.loads(line)
        if sample["purpose"] != "timed":
            continue
        is_right = sample["details"]["output_check"]["from_referee"]["last_hidden_state"]["error"] < 0.5
        kinds = (SMALL, LARGE) if sample["target"].endswith("8.5") else (UNPINNED, PINNED)
        by_kind[kinds[is_right]].append(sample["metrics"])
    return by_kind


def _engine(kind, rng, noise):
    metrics = rng.choice(_recorded()[kind])
    factors = {name: metrics[name] / healthy for name, healthy in HEALTHY.items()}
    for name in _TIMES:
        factors[name] *= rng.lognormvariate(0, noise)
    more = {name: metrics[name] for name in ("builder_seconds", "parse_seconds", "enqueue_seconds")}
    return Behaviour(factors, scale=_SCALES[kind], more=more)


def replayed(seed, first_kinds=(), noise=0, out="run"):
    """Runs the review. The baseline makes `first_kinds`, then either kind. `noise` is added to the recorded times'."""
    rng, kinds = random.Random(seed), iter(first_kinds)
    world, answer, engines = World(), FakeConnection._answer, {}
    world.behave = lambda target, model, _: engines.get((target, model), Behaviour())

    def answer_as_recorded(connection, request):
        target = connection.serves
        if request["action"] == "build" and target != REFEREE and Path(request["model"]).stem == "t5":
            if target == "8.5":
                kind = next(kinds, None) or rng.choice([LARGE, SMALL])
            else:
                kind = PINNED if request["settings"]["layer_precision"] else UNPINNED
            engines[target, "t5"] = _engine(kind, rng, noise)
        return answer(connection, request)

    overflowing(Path("t5.onnx"))
    options = {"precision": ["fp16"], "infer": True, "try_remedies": True, "keep_engines": True, "out": out}
    with mock.patch.object(FakeConnection, "_answer", answer_as_recorded):
        analysis = outcome_of(world, ["t5"], ("8.5", "8.6"), **options)
    case, *remedies = [explained.case for explained in analysis.cases]
    proven = [remedy for remedy in remedies if is_proven(remedy, case)]
    return Replayed(
        builds=world.attempts["8.5", "t5"] + world.attempts["8.6", "t5"],
        verdict=analysis.judgements[0].verdict.value,
        is_proven=any(remedy.planned.change.pinned_names() for remedy in proven),
    )
