"""Puts back what a stored run had in the cache, which may have been cleared, or be that of another machine."""

from collections.abc import Container
from pathlib import Path

from versus.base.events import Listener, Stop
from versus.fp16 import cache
from versus.models import download, starter
from versus.models.model import Model, ModelFile
from versus.models.request import Download, HubFile, ModelRequest, Starter
from versus.plan.case import builds_of
from versus.store.run import Run


def restore_files(run: Run, model_names: Container[str], listener: Listener) -> None:
    """Fetches these models again, and makes their FP16 copies again, if they are lost. The caller checks digests."""
    for request in run.spec.models:
        if request.name not in model_names:
            continue
        file = run.model(request.name).file
        if not file.exists():
            _fetch_again(request, file, listener, Stop())
    _restore_copies(run, model_names)
    for model in run.models_on_disk():
        if model.name in model_names:
            _warn_of_missing_files(run, model, listener)


def _warn_of_missing_files(run: Run, model: Model, listener: Listener) -> None:
    """Says where each file that was lost in a move has been sought. The caller refuses those that it needs."""
    for file in model.attachments():
        search = run.place and run.place.search_for(file.path)
        if search and not Path(file.path).exists():
            listener.warn(f"there is no {file.path}, and {search}")


def _fetch_again(request: ModelRequest, file: ModelFile, listener: Listener, stop: Stop) -> None:
    """Downloads or generates a model into the cache, unless it is a file of the user's."""
    match source := request.source:
        case Starter():
            starter.generated(source.starter)
        case Download():
            download.fetch(source, request.name, listener, stop)
        case HubFile():
            from versus.models import hub

            # The recorded path names the commit, and the repository may have moved on since.
            path = Path(file.path)
            for location in (path.name, *file.external):
                hub.fetch(hub.beside(source, path, location), location, listener, stop)


def _restore_copies(run: Run, model_names: Container[str]) -> None:
    """Makes the FP16 copies of these models again if the cache has lost or damaged them."""
    conversions = {}
    for slot in run.slots:
        for build in builds_of(slot.pairings):
            if build.model in model_names:
                conversions[build.model, build.file_key] = build.conversion
    for (name, _), wanted in conversions.items():
        model = run.model(name)
        if not wanted or wanted.key not in model.target_files:
            continue
        copy, source = model.target_files[wanted.key], model.file_for(wanted.source_key)
        if copy.converted and not copy.is_unchanged() and source.is_unchanged():
            cache.restore(Path(copy.path), Path(source.path), copy.converted)
