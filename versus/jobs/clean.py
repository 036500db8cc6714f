"""`versus clean`: removes the scratch folders, containers and cached files that versus made and no longer uses."""

import shutil
from collections.abc import Iterator
from contextlib import closing

from versus.base.paths import cached_models
from versus.config.placement import Placement
from versus.fp16 import cache as converted_cache
from versus.runtimes import scratch
from versus.runtimes.table import allowed


def clean(placement: Placement, models: bool) -> Iterator[str]:
    """Removes leftovers, and yields the name of each. Pulled images and run folders are the user's, and stay."""
    if not placement.hosts:
        yield from scratch.remove_abandoned()
        yield from converted_cache.remove_abandoned()
        # Every run that measures keeps a scratch folder.
        if models and cached_models().exists() and not scratch.existing():
            shutil.rmtree(cached_models())
            yield "downloaded, converted and generated models"
    for address in placement.addresses():
        for kind in allowed(placement):
            with closing(kind.on(placement, address)) as runtime:
                yield from runtime.clean()
