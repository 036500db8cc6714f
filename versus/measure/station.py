"""One target, ready to take samples."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from versus.errors import MachineError, TargetError
from versus.measure.status import Result, error_of, status_of
from versus.models.feeds import Array, feeds
from versus.models.model import Model, ModelFile, Plugin
from versus.plan.planner import Build
from versus.plan.settings import Settings
from versus.runtimes.base import Bundle, Runtime
from versus.store.records import Environment, Gpu, Purpose, Sample, Slot
from versus.targets.capabilities import Capabilities, expected
from versus.targets.target import Target

_TWO_REQUESTS = ("start", "import")


@dataclass(frozen=True)
class Protocol:
    """How every sample of a run is taken."""

    timeout: float = 3600
    memory_limit: int | None = None
    infer: bool = False
    soak: int | None = None
    idle: float = 0
    inputs: Mapping[str, Array] = field(default_factory=dict)


def bundle(file: ModelFile | Plugin) -> Bundle:
    return Bundle(file.digest, Path(file.path), tuple(file.external) if isinstance(file, ModelFile) else ())


class Station:
    def __init__(
        self,
        target: Target,
        runtime: Runtime,
        protocol: Protocol,
        slot: Slot,
        canary: Model,
        record: Callable[[Sample, str], Sample],
    ) -> None:
        self.target, self.runtime, self.protocol = target, runtime, protocol
        self._slot, self._canary, self._record = slot, canary, record
        self._engine = target.engine
        self._gpu_name: str | None = None
        self._files: set[str] = set()
        """What has been put or made in the worker's folder since it started."""
        self._logged: set[str] = set()

    def _ask(self, action: str, **request: Any) -> Result:
        # Images differ in these defaults, so both sides are told.
        env = {"CUDA_MODULE_LOADING": os.environ.get("CUDA_MODULE_LOADING", "LAZY"), "CUDA_CACHE_DISABLE": "1"}
        env |= {"CUDA_VISIBLE_DEVICES": self.runtime.gpu or "", "PYTHONUTF8": "1"}
        limit = None if self.runtime.limits_memory else self.protocol.memory_limit
        common = {"engine": self._engine, "gpu": self.runtime.gpu, "env": env, "memory_limit": limit}
        return self.runtime.ask({"action": action, "timeout": self.protocol.timeout, **common, **request})

    def probe(self, wants_gpu: Callable[[str], bool]) -> Environment:
        """Asks the target what it is. If it turns out to be an engine that needs no GPU here, it gets none."""
        result = self._ask("probe")
        details, assumed = result["details"], expected(self.target)
        if "capabilities" in details:
            capabilities = Capabilities.model_validate(details["capabilities"])
        elif status_of(result) == "gpu-rejected" and assumed:
            capabilities = assumed
        else:
            raise self.cannot_run(status_of(result), error_of(result))
        self._engine = capabilities.engine
        if not wants_gpu(capabilities.engine):
            self.runtime.gpu = None
        gpu = Gpu.model_validate(details["gpu"]) if self.runtime.gpu and details.get("gpu") else None
        self._gpu_name = gpu.name if gpu else None
        facts = {**self.runtime.facts, **details.get("facts", {})}
        return Environment(capabilities=capabilities, facts=facts, gpu=gpu, image=self.runtime.image)

    def cannot_run(self, status: str, error: str) -> TargetError:
        fix = "run `versus doctor` with the same targets, and check that `nvidia-smi` works"
        if status == "out-of-memory":
            fix = "raise --memory-limit, or free some memory"
        elif status == "gpu-rejected":
            fix = "it does not support this GPU; `versus doctor` names the releases that do"
        elif "cannot import" in error:
            fix = "install it there, or name another target"
        elif "space left" in error or "quota" in error:
            fix = "free some disk space"
        return TargetError(f"{self.runtime.name} cannot run here: {error}\n  {fix}")

    def canary(self) -> Sample:
        """A tiny untimed build, which warms the target up and shows that it can run. It gets two tries."""
        settings = Settings(workspace=None if self._engine == "ort" else 1 << 30)
        build = Build(id="canary", target=self.target.id, model="canary", case="canary", settings=settings)
        for _ in range(2):
            result = self._build_and_run(self._canary, build, "engine", timeout=max(self.protocol.timeout, 600))
            if (sample := self.keep(result, build, "canary")).ok:
                break
        return sample

    def timed(self, model: Model, build: Build, keep_engine: bool, digest: bool) -> Result:
        """One sample. A fault of the machine gets one restart and then ends the run: it is never the model's."""
        for restarted in (False, True):
            result = self._build_and_run(model, build, f"engine-{build.id}" if keep_engine else "engine", digest=digest)
            status, error = status_of(result), error_of(result)
            if status in ("ok", "timeout", "unsupported"):
                return result
            if status != "start-error":
                if (canary := self.canary()).ok:
                    return result
                error = canary.error
            self.keep(result, build, "diagnostic", step="fault")
            if not restarted:
                self.runtime.close()
                self._files.clear()
                self.runtime.start()
        raise MachineError(str(self.cannot_run(status, error)))

    def _build_and_run(self, model: Model, build: Build, engine_file: str, **extra: Any) -> Result:
        if not self.protocol.infer:
            return self.build(model, build, **extra)
        built = self.build(model, build, engine_file=engine_file, **extra)
        if built["end"] != "ok":
            return built
        ran = self.infer(model, build, "steady", engine_file, **extra)
        own = {name: value for name, value in built["metrics"].items() if name != "wall_seconds"}
        metrics = (
            ran["metrics"] | own | {"wall_seconds": built["metrics"]["wall_seconds"] + ran["metrics"]["wall_seconds"]}
        )
        for name in ("other_cpu_share", "other_gpu_processes"):
            if name in own:
                metrics[name] = max(own[name], ran["metrics"].get(name, 0))
        later = [stage for stage in ran["stages"] if stage not in _TWO_REQUESTS] or ["cuda"]
        merged = {key: built[key] + ran[key] for key in ("log", "errors", "warnings")}
        return (
            ran
            | merged
            | {"stages": built["stages"] + later, "metrics": metrics, "details": built["details"] | ran["details"]}
        )

    def _describe(self, model: Model, build: Build) -> dict[str, Any]:
        return {
            "model": self.runtime.path(bundle(build.file(model))),
            "plugins": [self.runtime.path(bundle(model.plugins[index])) for index in build.plugins],
            "settings": build.settings.model_dump() | {"flags": build.settings.builder_flags()},
            "inputs": {name: sizes.model_dump() for name, sizes in model.sizes_at(build.settings.batch).items()},
        }

    def build(self, model: Model, build: Build, **extra: Any) -> Result:
        request = self._describe(model, build) | extra
        if build.settings.warm_cache:
            request["timing_cache"] = name = f"timing-{build.id}"
            if name not in self._files:
                primed = self._ask("build", **request | {"prime": True, "verbose": False})
                if not self.keep(primed, build, "priming").ok:
                    return primed
                self._files.add(name)
        result = self._ask("build", **request)
        if result["end"] == "ok" and "engine_file" in extra:
            self._files.add(extra["engine_file"])
        return result

    def infer(self, model: Model, build: Build, mode: str, engine_file: str, **extra: Any) -> Result:
        file, described = build.file(model), {}
        sizes = model.sizes_at(build.settings.batch)
        for index, item in enumerate(file.inputs):
            described[item.name] = {
                "file": f"input-{build.id}-{index}",
                "dtype": item.dtype,
                "shape": sizes[item.name].shapes[1],
            }
        if f"input-{build.id}" not in self._files:
            for name, values in feeds(model, file, build.settings.batch, self.protocol.inputs).items():
                self.runtime.put(str(described[name]["file"]), values.tobytes())
            self._files.add(f"input-{build.id}")
        request = {"mode": mode, "engine_file": engine_file, "feeds": described}
        return self._ask("infer", **self._describe(model, build), **request, **extra)

    def on_engine(self, model: Model, build: Build, mode: str, **extra: Any) -> Result:
        """A soak or a profile, on the engine kept from the rounds, or on a new one after a resume."""
        name = f"engine-{build.id}"
        if name not in self._files and (built := self.build(model, build, engine_file=name))["end"] != "ok":
            return built
        return self.infer(model, build, mode, name, **extra)

    def keep(self, result: Result, build: Build, purpose: Purpose, round_number: int = 0, step: str = "") -> Sample:
        """Records the result as a sample. Of the timed samples that went well, only a build's first keeps its log."""
        status, slot = status_of(result), self._slot
        details = result["details"] | ({"backends": result["backends"]} if result["backends"] else {})
        if status == "timeout":
            details |= {"limit_seconds": self.protocol.timeout}
        sample = Sample(
            slot=slot.id,
            host=slot.host,
            gpu=self._gpu_name,
            target=self.target.id,
            model=build.model,
            case=build.case,
            build=build.id,
            segment=slot.segments,
            round=round_number,
            purpose=purpose,
            step=step,
            time=round(time.time(), 3),
            status=status,
            stages=dict.fromkeys(result["stages"], "ok") | {result["stages"][-1]: status},
            error=error_of(result),
            signal=result.get("signal"),
            errors=result["errors"],
            warnings=result["warnings"],
            metrics=result["metrics"],
            details=details,
        )
        repeat = sample.ok and purpose != "diagnostic" and build.id in self._logged
        self._logged.add(build.id)
        return self._record(sample, "" if repeat else result["log"])
