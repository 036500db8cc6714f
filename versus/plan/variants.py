"""Reads the builder options into the variants of settings to try."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence

from versus.errors import InputError, raise_all, suggest
from versus.models.collect import MOST_CASES
from versus.options import Options
from versus.plan.settings import SWITCH_FLAGS, SWITCH_KINDS, Settings
from versus.targets.capabilities import Capabilities, switches
from versus.units import MIB, parse_size
from versus.worker.trt_settings import PRECISION_FLAGS

Offers = Mapping[str, Capabilities]
_PRECISIONS = ("fp32", "fp16", "bf16", "int8", "fp8")
_PRECISION_ALIASES = {"half": "fp16", "float16": "fp16", "float": "fp32", "float32": "fp32", "best": "fp16+int8"}


def read_variants(options: Options, offers: Offers, models: int, complete: bool = True) -> list[Settings]:
    """Every combination asked for. Unless `offers` is `complete`, a setting that none offers is let through."""
    axes = [
        [Settings(precision=precision) for precision in _precisions(options.precision)],
        [Settings(level=level) for level in _whole_numbers(options.opt_level, "--opt-level", 0, 5)],
        _switch_variants(options.preview, "previews", offers, complete),
        _switch_variants(options.tactic_sources, "tactics", offers, complete),
        _switch_variants(options.builder_flag, "flags", offers, complete),
        [Settings(threads=threads) for threads in _whole_numbers(options.threads, "--threads", 1, 1024)],
        [Settings(warm_cache=warm) for warm in _caches(options.timing_cache)],
        [Settings(batch=batch) for batch in batches(options) if batch],
    ]
    axes = [axis for axis in axes if axis]
    if (cases := models * math.prod(map(len, axes))) > MOST_CASES:
        raise InputError(
            f"these models and settings make {cases:,} cases, and the most is {MOST_CASES:,}\n  try fewer at a time"
        )
    base = Settings(
        workspace=_workspace(options.workspace),
        compute_capability=_compute_capability(options.compute_capability),
        flags={} if options.tf32 is None else {"TF32": options.tf32},
    )
    if complete:
        _check_offered(options, base, list(offers.values()))
    variants = []
    for parts in itertools.product(*axes):
        variant = base
        for part in parts:
            variant = variant.plus(part)
        variants.append(variant)
    return variants


def batches(options: Options) -> list[int | None]:
    return [*_whole_numbers(options.batch, "--batch", 1, 1 << 20)] or [None]


def _items(texts: Sequence[str]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",")]


def _whole_numbers(texts: Sequence[str], flag: str, low: int, high: int) -> list[int]:
    for item in _items(texts):
        if not re.fullmatch(r"[0-9]{1,9}", item) or not low <= int(item) <= high:
            why = " (TensorRT silently makes a higher level 5)" if flag == "--opt-level" else ""
            raise InputError(
                f"{flag} {item!r} is not a whole number from {low} to {high}{why}\n  write, for example: {flag} 1,3"
            )
    return list(dict.fromkeys(map(int, _items(texts))))


def _precisions(texts: Sequence[str]) -> list[str]:
    found = []
    for item in _items(texts):
        typed = item.lower().removeprefix("builderflag.").lstrip("-").removeprefix("k")
        parts = _PRECISION_ALIASES.get(typed, typed).split("+")
        if not set(parts) <= set(_PRECISIONS):
            raise InputError(
                f"--precision {item!r} is not known{suggest(typed, _PRECISIONS)}\n"
                f"  use {', '.join(_PRECISIONS)}, or several joined with +; TF32 has --tf32 and --no-tf32"
            )
        found.append("+".join(sorted(set(parts))))
    return list(dict.fromkeys(found))


def _caches(texts: Sequence[str]) -> list[bool]:
    kinds = [item.lower() for item in _items(texts)]
    if not set(kinds) <= {"cold", "warm"}:
        raise InputError(
            "--timing-cache takes cold, warm or cold,warm\n  versus primes the warm cache itself, per target"
        )
    return list(dict.fromkeys(kind == "warm" for kind in kinds))


def _workspace(text: str) -> int | None:
    if text.strip().lower() == "native":
        return None
    if (size := parse_size(text, "--workspace")) < MIB:
        raise InputError(f"--workspace {text} leaves the builder no room\n  give 1MiB or more, or `native`")
    return size


def _compute_capability(text: str | None) -> int | None:
    if text is None:
        return None
    match = re.fullmatch(r"(?:k?sm_?)?([0-9]{1,2})\.?([0-9])", text.strip().lower())
    if not match:
        raise InputError(f"--compute-capability {text!r} cannot be read\n  write one, such as 7.5 or 75")
    return int(match[1] + match[2])


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _switch_variants(texts: Sequence[str], kind: str, offers: Offers, complete: bool) -> list[Settings]:
    offered = {name for offer in offers.values() for name in getattr(offer, kind)}
    rows = [row for row in switches() if row.kind == kind]
    spellings = {_plain(row.trtexec): row.name for row in rows if row.trtexec and kind == "previews"}
    spellings |= {_plain(name): name for name in (*offered, *(row.name for row in rows))}
    variants, problems, flag = [], [], SWITCH_FLAGS[kind]
    for text in texts:
        chosen: dict[str, bool] = {}
        for item in _items([text]):
            if item.lower() == "default":
                continue
            on = not item.startswith(("-", "–", "\u2014", "−"))
            typed = re.split(r"\.|::", item.lstrip("+-–\u2014− "))[-1]
            name = spellings.get(_plain(typed)) or spellings.get(_plain(typed).removeprefix("k"))
            name = name or typed.removeprefix("k").upper()
            if kind == "flags" and name in PRECISION_FLAGS:
                problems.append(f"{flag} {item} sets the precision\n  use --precision {name.lower()}")
            elif not name or (complete and name not in offered):
                has = [f"{target} has: {', '.join(getattr(offer, kind)) or 'none'}" for target, offer in offers.items()]
                problems.append(
                    "\n  ".join([f"no target has the {SWITCH_KINDS[kind]} {typed!r}{suggest(name, offered)}", *has])
                )
            elif chosen.setdefault(name, on) != on:
                problems.append(f"{flag} {text} turns {name} both on and off\n  to try both, give {flag} twice")
        variants.append(Settings().but(**{kind: chosen}))
    raise_all(problems)
    return variants


def _check_offered(options: Options, base: Settings, offers: list[Capabilities]) -> None:
    problems = []
    if options.opt_level and all(offer.level is None for offer in offers):
        problems.append(
            "no target has optimization levels, which came with 8.6\n  add 8.6 as a target, or drop --opt-level"
        )
    if options.threads and all(offer.threads is None for offer in offers):
        problems.append("no target can set the builder's threads, which came with 8.4\n  drop --threads")
    generations = sorted({number for offer in offers for number in offer.compute_capabilities})
    if base.compute_capability and base.compute_capability not in generations:
        fix = f"choose from {', '.join(map(str, generations))}"
        fix = fix if generations else "it is for TensorRT-RTX; TensorRT builds for the GPU chosen with --gpu"
        problems.append(f"no target can build for compute capability {options.compute_capability}\n  {fix}")
    raise_all(problems)
