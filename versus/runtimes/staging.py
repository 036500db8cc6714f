"""Gets models into containers: by read-only mounts where the engine is here, else by copies in a volume."""

import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from docker.errors import NotFound
from docker.types import Mount

from versus.errors import MachineError
from versus.events import Listener, Stop
from versus.runtimes.base import Bundle
from versus.runtimes.engine import LABEL, Engine, doing
from versus.runtimes.locks import owner
from versus.units import show_bytes

ROOT, VOLUME = "/versus-models", "versus-models"


def layout(bundle: Bundle) -> dict[str, Path]:
    """Each file's place under ROOT, the main file first. Its name is ASCII, whatever the image's locale."""
    key = bundle.digest[:24]
    main = {f"{key}/{key}{'.so' if '.so' in bundle.path.name else '.onnx'}": bundle.path}
    return main | {f"{key}/{name}": bundle.path.parent / name for name in bundle.beside}


def mounts(bundles: Sequence[Bundle]) -> list[Mount]:
    """File by file and with links resolved, so that a cache of links works and nothing else is exposed."""
    files = {name: path for bundle in bundles for name, path in layout(bundle).items()}
    return [Mount(f"{ROOT}/{name}", str(path.resolve()), type="bind", read_only=True) for name, path in files.items()]


def tar_stream(files: Iterable[tuple[str, Path | None]]) -> Iterator[bytes]:
    """A tar archive that is never whole in memory or on disk. None stands for an empty file."""
    for name, path in files:
        header = tarfile.TarInfo(name)
        header.size, header.mode = path.stat().st_size if path else 0, 0o755
        yield header.tobuf()
        if path:
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    yield block
        if padding := -header.size % tarfile.BLOCKSIZE:
            yield bytes(padding)
    yield bytes(2 * tarfile.BLOCKSIZE)


def copies(engine: Engine, image: str, bundles: Sequence[Bundle], listener: Listener, stop: Stop) -> list[Mount]:
    """Copies what the engine's volume lacks, through a container that is never started."""
    api = engine.api
    with doing("copy the models"):
        api.create_volume(VOLUME, labels={LABEL: "models"})
        config = api.create_host_config(mounts=[Mount(ROOT, VOLUME)])
        helper = api.create_container(image, ["true"], host_config=config, labels={LABEL: owner()})["Id"]
        try:
            for bundle in bundles:
                marker = f"{bundle.digest[:24]}.whole"
                try:
                    b"".join(api.get_archive(helper, f"{ROOT}/{marker}")[0])
                except NotFound:
                    task = f"Copying {bundle.path.name} to {engine.address or 'Docker'}"
                    total = sum(path.stat().st_size for path in layout(bundle).values())
                    # The marker comes last, so a copy that was cut off is made again.
                    stream = tar_stream([*layout(bundle).items(), (marker, None)])
                    if not api.put_archive(helper, ROOT, _watched(stream, task, total, listener, stop)):
                        raise MachineError(f"Docker did not take {bundle.path}\n  check its disk") from None
        finally:
            engine.remove(helper)
    return [Mount(ROOT, VOLUME, read_only=True)]


def _watched(stream: Iterator[bytes], task: str, total: int, listener: Listener, stop: Stop) -> Iterator[bytes]:
    done = 0
    try:
        for block in stream:
            stop.check()
            done += len(block)
            listener.progress(task, min(done, total), total, show_bytes(total))
            yield block
    finally:
        listener.finish(task)
