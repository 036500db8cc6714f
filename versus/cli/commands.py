"""The commands. Each imports what it needs when it runs, so that --help is quick."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from versus.cli.flags import GroupedHelp, with_options
from versus.cli.main import COULD_NOT_RUN, Finished
from versus.options import COMMON, Options
from versus.version import __version__

if TYPE_CHECKING:
    from versus.jobs.outcome import Outcome

app = typer.Typer(
    help="GO or NO-GO for a TensorRT upgrade, measured on your own ONNX models.\n\n"
    "\b\nTry it with no GPU and no Docker:\n  versus compare rtx-1.6 rtx-1.7",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
command = app.command(cls=GroupedHelp)
_STATUSES = {"go": 0, "no-go": 1, "inconclusive": 3}
RunPath = Annotated[str, typer.Argument(metavar="RUN")]


def _version(asked: bool) -> None:
    if asked:
        print(f"versus {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _end(outcome: "Outcome", searching: bool = False) -> NoReturn:
    """With `searching`, a bisection exits by whether it found its release."""
    import shlex

    from versus.cli.screen import console, line
    from versus.cli.summary import short, show_run

    analysis = outcome.analysis
    show_run(analysis, outcome.folder.path)
    if outcome.stopped:
        line(console(errors=True), f"To go on: versus resume {shlex.quote(short(outcome.folder.path))}")
        raise outcome.stopped
    if searching and analysis.bisection:
        raise Finished(0 if analysis.bisection.first_bad else 3)
    raise Finished(_STATUSES[analysis.verdict])


@command
@with_options()
def compare(
    targets: Annotated[list[str], typer.Argument(metavar="OLD NEW [MORE…]")],
    options: Options,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan, and stop.", rich_help_panel=COMMON)
    ] = False,
) -> None:
    """Measure, judge and write the report.

    \b
      versus compare 8.0 8.5 8.6 -m models/ --dim batch=1 --opt-level 0,3
      versus compare rtx-1.6 rtx-1.7          (needs no GPU and no Docker)

    A target is a version (8.5), an NGC tag (22.12), an image, rtx-1.7, ort-1.23, pip:REQUIREMENT or python:PATH.
    The first is the baseline. Exits with 0 for GO, 1 for NO-GO, 3 for INCONCLUSIVE, 2 for wrong input, and 4 if it
    could not run.
    """
    from versus.cli.screen import Screen

    with closing(Screen()) as screen:
        if dry_run:
            from versus.cli.summary import show_preview
            from versus.jobs.preview import preview

            show_preview(preview(targets, options, screen))
            return
        from versus.jobs import compare as jobs

        outcome = jobs.compare(targets, options, screen)
    _end(outcome)


@command
@with_options("rounds", "max_rounds", "budget", "junit")
def resume(
    run: RunPath,
    options: Options,
    finish_only: Annotated[bool, typer.Option("--finish-only", help="Give a finished run no more rounds.")] = False,
) -> None:
    """Finish a run, or give undecided cases more rounds."""
    from versus.cli.screen import Screen
    from versus.jobs import compare as jobs

    with closing(Screen()) as screen:
        outcome = jobs.resume(run, options, screen, extend=not finish_only)
    _end(outcome, searching=True)


@command
@with_options("margin", "gate", "strict", "tolerance", "junit")
def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN…")],
    options: Options,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="A new folder. Default: the run's own.")] = None,
) -> None:
    """Judge a run folder again without building, or join several."""
    from versus.jobs import rejudge

    _end(rejudge.report(runs, options, out))


@command
@with_options(without=("shard", "slurm"))
def bisect(
    good: Annotated[str, typer.Argument(metavar="GOOD")],
    bad: Annotated[str, typer.Argument(metavar="BAD")],
    options: Options,
) -> None:
    """Find the first release that is worse.

    \b
      versus bisect 8.0 10.8 -m model.onnx

    BAD may be the older one. Exits with 0 if it finds the release, and with 3 if BAD is not shown to be worse.
    """
    from versus.cli.screen import Screen
    from versus.jobs import compare as jobs

    with closing(Screen()) as screen:
        outcome = jobs.bisect(good, bad, options, screen)
    _end(outcome, searching=True)


@command
def ticket(
    run: RunPath,
    out: Annotated[str | None, typer.Option(metavar="FILE.zip", help="Default: ticket.zip in the run folder.")] = None,
    model: Annotated[
        str | None, typer.Option("-m", "--model", metavar="NAME", help="Default: the worst case's.")
    ] = None,
    include_model: Annotated[bool, typer.Option("--include-model", help="Pack the model too.")] = False,
    stand_in: Annotated[bool, typer.Option("--stand-in", help="Measure and pack a copy with random weights.")] = False,
) -> None:
    """Pack what the vendor needs."""
    from versus.cli.screen import Screen, console, line
    from versus.cli.summary import short, table
    from versus.jobs import ticket as jobs
    from versus.units import show_bytes

    with closing(Screen()) as screen:
        packed = jobs.ticket(run, out, model, include_model, stand_in, screen)
    table(["packed", "size"], ([name, show_bytes(size)] for name, size in packed.sizes.items()))
    line(console(), f"{packed.remark}\nRead ticket.md before you send it: {short(packed.path)}")


@command
@with_options("infer", "run_in", "gpu", "registry", "host")
def doctor(
    options: Options,
    targets: Annotated[list[str] | None, typer.Argument(metavar="[TARGET…]")] = None,
) -> None:
    """Check the machine, before any download.

    With no target, it checks what every NGC image needs.
    """
    from versus.cli.screen import console, line
    from versus.jobs.doctor import checkup

    findings = checkup(targets or [], options)
    for finding in findings:
        line(
            console(), f"{finding.level}: {finding.text}", {"warning": "yellow", "error": "red"}.get(finding.level, "")
        )
    raise Finished(COULD_NOT_RUN if any(finding.level == "error" for finding in findings) else 0)


@command
def versions() -> None:
    """List the known versions."""
    from versus.cli.screen import console, line
    from versus.cli.summary import table
    from versus.targets import images

    rows = [
        [i.tensorrt, i.tag, i.cuda, i.python, i.driver, "unconfirmed" * (i.confirmed != "yes")] for i in images.table()
    ]
    table(["TensorRT", "NGC image", "CUDA", "Python", "driver", ""], rows)
    table(["TensorRT-RTX", "type"], ([version, "rtx-" + version.rsplit(".", 2)[0]] for version in images.RTX_RELEASES))
    line(
        console(),
        "Also: any newer NGC tag, any image, ort-1.23, pip:tensorrt-cu12==10.12.0.36, python:/usr/bin/python3",
    )


@command
@with_options("host")
def clean(
    options: Options,
    models: Annotated[bool, typer.Option("--models", help="Remove downloaded models too.")] = False,
) -> None:
    """Remove cached environments and leftovers."""
    from versus.cli.screen import console, line
    from versus.jobs import clean as jobs

    removed = [f"Removed {name}" for name in jobs.clean(options.host, models)]
    line(console(), "\n".join(removed) or "Nothing to remove.")
