"""The commands `export`, `verify` and `ticket`, which hand results on. Each imports what it needs when it runs."""

from contextlib import closing
from typing import Annotated

import typer

from versus.cli.ending import end_with
from versus.cli.exit_status import Finished
from versus.cli.flags import ModelName, RunPath, with_options
from versus.config.option_row import Affects
from versus.config.options import COMMON, Options


def export(
    run: RunPath,
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder.", show_default=False)],
    target: Annotated[
        str | None, typer.Option(metavar="ID", help="The candidate. Default: the only or the recommended one.")
    ] = None,
) -> None:
    """Write what passed: a build script, a review file and a manifest.

    \b
      versus export review --out upgraded

    Converted models and kept engines go with them. A case that failed goes under a remedy that passed, if it has one.
    Exits with 0 if every model is there, 1 if one is left out, and 3 if one is undecided.
    """
    import shlex

    from versus.base.units import count
    from versus.cli.screen import console, line
    from versus.cli.summary import short
    from versus.export.writing import export

    done = export(run, target, out)
    for remark in done.remarks:
        line(console(), f"- {remark}")
    for omission in done.left_out:
        line(console(), f"- {omission.sentence}")
    if done.shipped:
        line(console(), f"Wrote {count(len(done.shipped), 'case')} for {done.candidate} to {short(done.path)}.")
    else:
        line(console(), f"No case passed on {done.candidate}, so nothing was written.")
    if any(omission.is_undecided for omission in done.left_out):
        line(console(), f"To take more rounds of what is undecided: versus resume {shlex.quote(run)}")
    raise Finished(done.exit_status)


@with_options("out", "junit", "gpu", "host", "budget", Affects.LIMITS, Affects.RUNTIME)
def verify(
    folder: Annotated[str, typer.Argument(metavar="DIR")],
    options: Options,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="What runs the engines, such as python:python3. Default: the export's candidate.",
            rich_help_panel=COMMON,
        ),
    ] = None,
) -> None:
    """Say whether the engines that an export has built are right.

    \b
      bash upgraded/build.sh && versus verify upgraded --target python:python3

    It holds their interface, size and latency against the manifest, and their outputs and score against ONNX Runtime.
    It builds nothing. Exits with 0 if all are fit to deploy, 1 if one is missing, wrong or slower, and 3 if one cannot
    be judged.
    """
    from versus.cli.screen import Screen
    from versus.verifying import running

    with closing(Screen()) as screen:
        judged = running.verify(folder, target, options, screen)
    end_with(judged)


def ticket(
    run: RunPath,
    out: Annotated[str | None, typer.Option(metavar="FILE.zip", help="Default: ticket.zip in the run folder.")] = None,
    model: ModelName = None,
    include_model: Annotated[bool, typer.Option("--include-model", help="Pack the model too.")] = False,
    stand_in: Annotated[bool, typer.Option("--stand-in", help="Measure and pack a copy with random weights.")] = False,
    reduce: Annotated[bool, typer.Option("--reduce", help="Pack the smallest part that shows the fault.")] = False,
    include_inputs: Annotated[bool, typer.Option("--include-inputs", help="Pack your input values too.")] = False,
) -> None:
    """Pack what the vendor needs."""
    from versus.base.units import show_bytes
    from versus.cli.screen import Screen, console, line
    from versus.cli.summary import short, table
    from versus.ticket import archive

    with closing(Screen()) as screen:
        wanted = archive.Wanted(
            out=out,
            name=model,
            include_model=include_model,
            include_inputs=include_inputs,
            stand_in=stand_in,
            reduce=reduce,
        )
        packed = archive.ticket(run, wanted, screen)
    table(["packed", "size"], ([name, show_bytes(size)] for name, size in packed.sizes.items()))
    for remark in packed.remarks:
        line(console(), remark)
    line(console(), f"Read ticket.md before you send it: {short(packed.path)}")
