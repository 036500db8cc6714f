"""The timing caches in a run folder. Each build has at most one, and several builds may have the same file."""

from collections.abc import Mapping

from versus.models.model import Attachment
from versus.store.folder import RunFolder
from versus.store.run import KeptCache


def file_of(folder: RunFolder, kept: KeptCache) -> Attachment:
    """The file of a timing cache, with the digest that it had when it was kept."""
    return Attachment(path=str(folder.cache(kept)), digest=kept.sha256)


def is_intact(folder: RunFolder, kept: KeptCache) -> bool:
    """Whether a timing cache's file is still as it was when it was kept."""
    return file_of(folder, kept).is_unchanged()


def replace_caches(folder: RunFolder, slot_id: str, caches: Mapping[str, KeptCache]) -> None:
    """Replaces a slot's records of timing caches, and deletes the files that no build has any more."""
    before = folder.slot(slot_id).caches
    if caches == before:
        return
    folder.change_slot(slot_id, caches=caches)
    in_use = set()
    for slot in folder.run.slots:
        in_use |= {kept.file for kept in slot.caches.values()}
    for kept in before.values():
        if kept.file not in in_use:
            folder.cache(kept).unlink(missing_ok=True)
