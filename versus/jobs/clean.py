"""`versus clean`: removes what is ours and not in use."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing

from versus.errors import MachineError
from versus.jobs.site import addresses
from versus.paths import cache
from versus.runtimes import leftovers, scratch, wheels
from versus.runtimes.engine import Engine


def clean(hosts: Sequence[str], models: bool) -> Iterator[str]:
    """Yields the name of each thing removed. Pulled images and run folders are the user's, and stay."""
    if not hosts:
        yield from wheels.remove_unused()
        yield from scratch.remove_abandoned()
        # Every run that measures keeps a scratch folder.
        if models and (cache() / "models").exists() and not scratch.existing():
            shutil.rmtree(cache() / "models")
            yield "downloaded and generated models"
    for address in addresses(hosts):
        try:
            engine = Engine(address)
        except MachineError:
            if address:
                raise
            return
        with closing(engine):
            yield from leftovers.remove_from(engine)
