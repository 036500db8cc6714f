"""Lists the files from which a shipped build is made, which the exported scripts check before they build."""

import posixpath
from typing import NamedTuple

from versus.export.choice import Shipped
from versus.export.files import Files
from versus.models.model import Attachment


class Source(NamedTuple):
    """A model, plugin library or calibration cache, as the export refers to it."""

    files: list[str]
    """The path of the file, followed by those of its external data."""
    sha256: str
    """The checksum of the contents of these files, one after another."""


def sources_of(shipped: Shipped, files: Files) -> list[Source]:
    build, model = shipped.build, shipped.model
    attachments: list[Attachment] = [build.file(model), *build.plugin_files(model)]
    if calibration := build.calibration(model):
        attachments.append(calibration)
    sources = []
    for attachment in attachments:
        path = files.path(attachment)
        external = [posixpath.join(posixpath.dirname(path), location) for location in attachment.external]
        sources.append(Source([path, *external], attachment.digest))
    return sources
