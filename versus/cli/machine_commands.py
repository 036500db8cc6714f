"""The commands `doctor`, `versions` and `clean`, which concern the machine. Each imports what it needs when it runs."""

from typing import Annotated

import typer

from versus.cli.exit_status import COULD_NOT_RUN, Finished
from versus.cli.flags import with_options
from versus.config.options import Options


@with_options("infer", "run_in", "gpu", "registry", "host")
def doctor(
    options: Options,
    targets: Annotated[list[str] | None, typer.Argument(metavar="[TARGET… | REVIEW.toml]")] = None,
) -> None:
    """Check that this machine can run a review.

    It downloads nothing. With no target, it checks what every NGC image needs.
    """
    from versus.cli.screen import console, line
    from versus.config.read.command import read_checkup
    from versus.jobs.doctor import checkup
    from versus.runtimes.runtime import Severity

    checks = checkup(*read_checkup(targets or [], options))
    styles = {Severity.WARNING: "yellow", Severity.ERROR: "red"}
    for check in checks:
        line(console(), f"{check.level}: {check.text}", styles.get(check.level, ""))
    if any(check.level is Severity.ERROR for check in checks):
        raise Finished(COULD_NOT_RUN)
    raise Finished(0)


def versions() -> None:
    """List the releases that versus knows, and their NGC images."""
    from versus.cli.screen import console, line
    from versus.cli.summary import table
    from versus.targets import images

    rows = []
    for image in images.table():
        remark = "" if image.confirmed == "yes" else "unconfirmed"
        rows.append([image.tensorrt, image.tag, image.cuda, image.python, image.driver, remark])
    table(["TensorRT", "NGC image", "CUDA", "Python", "driver", ""], rows)
    line(console(), "Where a row is unconfirmed, the image may hold another version. A run reports the one it finds.")
    rtx_rows = [[version, "rtx-" + version.rsplit(".", 2)[0]] for version in images.RTX_RELEASES]
    table(["TensorRT-RTX", "target"], rtx_rows)
    line(
        console(),
        "Other targets: any newer NGC tag, any image, ort-1.23, pip:tensorrt-cu12==10.12.0.36, python:/usr/bin/python3",
    )


@with_options("host")
def clean(
    options: Options,
    models: Annotated[bool, typer.Option("--models", help="Remove downloaded models and FP16 copies too.")] = False,
) -> None:
    """Remove what versus has installed, and what its runs left behind."""
    from versus.cli.screen import console, line
    from versus.config.read.options import placement_of, read_flags
    from versus.jobs import clean as jobs

    removed = list(jobs.clean(placement_of(read_flags(options)), models))
    for name in removed:
        line(console(), f"Removed {name}")
    if not removed:
        line(console(), "Nothing to remove.")
