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
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder for the export.", show_default=False)],
    target: Annotated[
        str | None, typer.Option(metavar="ID", help="The new release to export for. Default: the recommended one.")
    ] = None,
) -> None:
    """Write build scripts with the settings that passed in a run.

    \b
      versus export review --out upgraded

    The folder gets build.sh for trtexec, build.py for the Python API, a review file, a manifest for `versus verify`,
    and any FP16 copies and kept engines. A model that failed is exported only if a remedy made it pass.

    Exits with 0 if every model is exported, 1 if one is left out, and 3 if one is still undecided.
    """
    import shlex

    from versus.base.paths import short
    from versus.base.units import count
    from versus.cli.screen import console, line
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
    if done.makes_engines:
        by_trtexec, by_python = (shlex.quote(short(done.path / name)) for name in ("build.sh", "build.py"))
        line(console(), f"To build the engines with that release: bash {by_trtexec}, or python3 {by_python}")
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
            help="The TensorRT that runs the engines; python:python3 is the installed one. "
            "Default: the new release, as the review named it.",
            rich_help_panel=COMMON,
        ),
    ] = None,
) -> None:
    """Check the engines that an export's script has built.

    \b
      bash upgraded/build.sh && versus verify upgraded --target python:python3

    It compares their interface, size and latency with those of the engines that passed the review, and their outputs
    and score with ONNX Runtime's. It builds nothing, and needs a GPU.

    Exits with 0 if all are fit to deploy, 1 if one is missing, wrong or slower, and 3 if one cannot be judged.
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
    """Pack a bug report for NVIDIA, for you to read and send.

    The archive holds neither your model nor your inputs, unless you ask for them.
    """
    from versus.base.paths import short
    from versus.base.units import show_bytes
    from versus.cli.screen import Screen, console, line
    from versus.cli.summary import table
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
