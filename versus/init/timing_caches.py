"""Chooses each model's `timing_cache` key from the cache file that its build names."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from versus.config.cache_kinds import SHARED_CACHE
from versus.init.draft import Draft


def carry_timing_caches(drafts: Sequence[Draft]) -> None:
    """Sets each draft's `timing_cache` key to the cache file that its build names, if that file has any content.

    A missing or empty file becomes `shared` if several builds name it, and else the key stays `warm`.
    """
    by_file: dict[str, list[Draft]] = defaultdict(list)
    for draft in drafts:
        if draft.timing_cache and "timing_cache" in draft.keys:
            by_file[os.path.normpath(draft.timing_cache)].append(draft)

    shared = []
    for path, users in by_file.items():
        # trtexec takes an empty file for a cache that is still to be filled.
        if os.path.isfile(path) and os.path.getsize(path):
            for draft in users:
                draft.keys["timing_cache"] = Path(path)
        elif len(users) > 1:
            shared.append(users)
            for draft in users:
                draft.keys["timing_cache"] = SHARED_CACHE
    for users in shared[1:]:
        users[0].remarks.append(
            "CHECK: the script has several shared timing caches, and the review has one for them all; "
            "name each file once it exists"
        )
