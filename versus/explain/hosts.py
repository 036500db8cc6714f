"""Finds the caveats about the machines of a run, such as a busy CPU, a shared GPU, or GPUs that differ."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from versus.base.note import Note
from versus.store.run import Run, Slot
from versus.store.sample import Diagnostic, Purpose, Sample, had_gpu_neighbour

_BUSY_SHARE = 0.25
"""The fraction of the CPU that other processes must use for a sample to count as disturbed."""


def of_the_hosts(run: Run, samples: list[Sample]) -> list[Note]:
    """The caveats on each host of a run. They name their host only if the run has several."""
    notes = []
    for host in dict.fromkeys(slot.host for slot in run.slots):
        slots = {slot.id: slot for slot in run.slots if slot.host == host}
        host_samples = [sample for sample in samples if sample.slot in slots]
        host_to_name = None
        if run.spans_hosts:
            host_to_name = host
        notes += _of_one_host(list(slots.values()), host_to_name, host_samples)
    return notes


def models_on_several_hosts(slots: Iterable[Slot]) -> set[str]:
    """The models that more than one host measures.

    A sum over models is taken for each host only where hosts repeat them. Shards hold parts of one sum, wherever they
    ran.
    """
    hosts_by_model: dict[str, set[str]] = defaultdict(set)
    for slot in slots:
        for case in slot.pairings:
            hosts_by_model[case.model].add(slot.host)
    return {model for model, hosts in hosts_by_model.items() if len(hosts) > 1}


def _of_one_host(slots: list[Slot], host: str | None, samples: list[Sample]) -> list[Note]:
    """The caveats on one host: what went wrong on it, and what may have disturbed its measurements."""
    notes = []
    if any(slot.waited for slot in slots):
        notes.append(Note("waited-for-turn", host=host))
    for slot in slots:
        if slot.referee_error:
            notes.append(Note("no-referee", host=host, error=slot.referee_error))
    for sample in samples:
        if sample.step in (Diagnostic.SOAK, Diagnostic.PROFILE) and not sample.ok:
            notes.append(Note("diagnostic-failed", host=host, sample=sample))

    timed = [sample for sample in samples if sample.purpose is Purpose.TIMED]
    cpu_shares = [sample.metrics.get("other_cpu_share", 0) for sample in timed]
    busy = [share for share in cpu_shares if share > _BUSY_SHARE]
    if len(busy) > max(1, len(timed) / 10):
        notes.append(Note("cpu-disturbed", host=host, share=median(busy), samples=len(busy), of=len(timed)))
    shared = [sample for sample in timed if had_gpu_neighbour(sample.metrics)]
    if shared:
        notes.append(Note("gpu-shared", host=host, samples=len(shared), of=len(timed)))

    notes += _of_several_gpus(slots, host)
    for slot in slots:
        if slot.error and not slot.skipped:
            notes.append(Note("ended-early", host=host, error=slot.error.splitlines()[0]))
    return notes


def _of_several_gpus(slots: list[Slot], host: str | None) -> list[Note]:
    """The caveats on a host whose GPUs shared the cases: GPUs that were left out, and GPUs of different models."""
    titles: dict[str, dict[str, None]] = defaultdict(dict)
    notes = []
    for slot in slots:
        if slot.share and slot.gpu and slot.pairings:
            titles[slot.gpu.name] |= dict.fromkeys(case.title for case in slot.pairings if not case.is_alternative)
        if slot.share and slot.skipped and slot.error:
            notes.append(Note("gpu-left-out", host=host, index=slot.share.index, error=slot.error))
    if len(titles) > 1:
        notes.append(Note("gpus-differ", host=host, cases={gpu: list(names) for gpu, names in titles.items()}))
    return notes
