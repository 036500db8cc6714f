"""The commands. Each imports what it needs when it runs, so that --help is quick."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from versus.base.version import __version__
from versus.cli import handover_commands, machine_commands
from versus.cli.ending import end_with
from versus.cli.exit_status import Finished
from versus.cli.flags import GroupedHelp, ModelName, RunPath, with_options
from versus.config.option_row import Affects
from versus.config.options import COMMON, SHAPE_OPTIONS, Options

if TYPE_CHECKING:
    from versus.config.spec import Spec

app = typer.Typer(
    help="GO or NO-GO for a TensorRT upgrade, measured on your own ONNX models.\n\n"
    "\b\nTry it with no GPU and no Docker:\n  versus compare rtx-1.6 rtx-1.7",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
command = app.command(cls=GroupedHelp)
DryRunFlag = Annotated[
    bool, typer.Option("--dry-run", help="Print the plan, and build nothing.", rich_help_panel=COMMON)
]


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


@command
@with_options()
def compare(
    targets: Annotated[list[str], typer.Argument(metavar="OLD NEW [MORE…] | REVIEW.toml")],
    options: Options,
    dry_run: DryRunFlag = False,
) -> None:
    """Build models on two releases, and say GO or NO-GO.

    \b
      versus compare 8.0 8.5 8.6 -m models/ --dim batch=1 --opt-level 0,3
      versus compare rtx-1.6 rtx-1.7          (needs no GPU and no Docker)
      versus compare review.toml              (each model as it ships; `versus init` writes one)

    A target is a version (8.5), an NGC tag (22.12), an image or .sif file, rtx-1.7, ort-1.23, pip:REQUIREMENT or
    python:PATH. The first target is the baseline, which you run today, and each of the others is a candidate. A case is
    a model with one set of builder settings, and a round builds every case once on every target.

    Exits with 0 for GO, 1 for NO-GO, 3 for INCONCLUSIVE, 2 for wrong input, and 4 if it could not run.
    """
    from versus.config.read.command import read_spec

    _measure(read_spec(targets, options), dry_run)


@command
@with_options()
def tune(
    targets: Annotated[list[str], typer.Argument(metavar="[OLD] NEW [REVIEW.toml]")],
    options: Options,
    goal: Annotated[
        str,
        typer.Option(
            "--for",
            metavar="build|latency",
            help="What to look for: the quickest build (the default), or the fastest engine.",
            rich_help_panel=COMMON,
            show_default=False,
        ),
    ] = "build",
    dry_run: DryRunFlag = False,
) -> None:
    """Find settings that build sooner and give as good an engine.

    \b
      versus tune 8.6 -m models/ --precision fp16
      versus tune 8.0 8.5 review.toml         (as good as each model is on 8.0)
      versus tune 10.8 review.toml --for latency

    It varies --opt-level, --preview, --tactic-sources, --max-tactics, --tiling-level and --threads. If you give one of
    these a list, those values are tried. If you give it a single value, that is kept. The engines are run to check
    their latency and outputs, unless you add --no-infer.

    Exits with 0 if every model has settings that pass, 1 if one has none, and 3 if that is not yet known.
    """
    from versus.config.read.command import read_tuning

    _measure(read_tuning(targets, options, goal), dry_run)


def _measure(spec: "Spec", dry_run: bool) -> None:
    """Measures a run and exits with its verdict, or with `dry_run` only prints its plan."""
    from versus.cli.screen import Screen

    with closing(Screen()) as screen:
        if dry_run:
            from versus.cli.summary import show_dry_run
            from versus.jobs import dry_run as planning

            planned = planning.dry_run(spec, screen)
            show_dry_run(planned)
            planning.refuse_unsupported(planned)
            return
        from versus.jobs import compare as jobs

        judged = jobs.compare(spec, screen)
    end_with(judged)


@command
def init(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE… | --record -- COMMAND…")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="The new file. Default: review.toml.", show_default=False)
    ] = "review.toml",
    models: Annotated[
        list[str] | None,
        typer.Option("--models", metavar="FOLDER", help="Where to look for files that a script names and lacks."),
    ] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="The value of a script's variable. Repeatable."),
    ] = None,
    record: Annotated[bool, typer.Option("--record", help="Run the command after --, and watch it build.")] = False,
) -> None:
    """Write a review file, which says how each model is built.

    \b
      versus init --record -- python3 build_engines.py
      versus init build_engines.sh models/

    With --record, the command runs unchanged, and each engine that it builds through trtexec or TensorRT's Python API
    gets a table in the review file. The exit status is the command's.

    Without it, nothing is run. A source is an ONNX file, a folder, a Triton repository, a log of trtexec, or a script
    that calls it. A build that is not understood is listed with its line. No file is ever overwritten.
    """
    from versus.cli import init_command

    if record:
        init_command.from_a_recording(sources, out, has_hints=bool(variables or models))
    init_command.from_sources(sources, out, variables or [], models or [])


@command
@with_options("model", *SHAPE_OPTIONS, "inputs", "output", "tolerance", "score", "margin", "layer_precision", "tf32")
def convert(
    source: Annotated[str, typer.Argument(metavar="MODEL.onnx | REVIEW.toml")],
    options: Options,
    out: Annotated[
        str | None, typer.Option(metavar="FILE|DIR", help="The file to write, or a folder for several copies.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="FILE", help="Check your own FP16 file, and write nothing.")
    ] = None,
) -> None:
    """Write an FP16 copy of a model, and check its outputs.

    \b
      versus convert model.onnx --inputs samples.npz --out model.fp16.onnx

    It simulates FP16's rounding on the CPU, and keeps in FP32 the nodes that need it. It needs no GPU and no TensorRT.

    Exits with 0 if every copy gives the model's outputs, 1 if one does not, and 3 if one could not be checked.
    """
    from versus.cli.conversion import run_conversion

    raise Finished(run_conversion(source, options, out, check))


@command
@with_options(Affects.ROUNDS, "budget", "try_remedies", "junit")
def resume(
    run: RunPath,
    options: Options,
    finish_only: Annotated[
        bool, typer.Option("--finish-only", help="Only finish a stopped run; add no rounds.")
    ] = False,
) -> None:
    """Finish a stopped run, or measure more of what is undecided."""
    from versus.cli.screen import Screen
    from versus.config.read.options import read_flags, rule_changes_of
    from versus.jobs import compare as jobs
    from versus.reduce.search import reduce_in

    values = read_flags(options)
    changes, budget = rule_changes_of(values), values.get("budget_seconds")
    with closing(Screen()) as screen:
        judged = jobs.resume(
            run,
            changes,
            screen,
            budget_seconds=budget,
            junit=options.junit,
            extend=not finish_only,
            go_on_reducing=reduce_in,
            try_remedies=options.try_remedies,
        )
    end_with(judged, searching=True)


@command
@with_options(Affects.VERDICT, "junit", without=["not_carried"])
def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN…")],
    options: Options,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="A new folder for the result. Default: the run's own folder.")
    ] = None,
    accept: Annotated[
        str | None, typer.Option(metavar="FILE", help="Judge with this file's [[accept]] entries.")
    ] = None,
) -> None:
    """Judge a run again without building, or join several runs.

    \b
      versus report review --margin build=50%
      versus report part1 part2 --out whole
    """
    from versus.base.paths import absolute
    from versus.config.read.options import read_flags, rule_changes_of
    from versus.config.read.review import read_accepted
    from versus.jobs import rejudge

    accepted = None
    if accept is not None:
        accepted = read_accepted(absolute(accept))
    end_with(rejudge.report(runs, rule_changes_of(read_flags(options)), accepted, out, options.junit))


@command
@with_options(without=("shard", "slurm", "vs", "fail_fast"))
def bisect(
    ends: Annotated[list[str], typer.Argument(metavar="GOOD BAD | REVIEW.toml")],
    options: Options,
) -> None:
    """Find the first release that is worse.

    \b
      versus bisect 8.0 10.8 -m model.onnx

    It tries the releases between GOOD and BAD, and BAD may be the older of the two.

    Exits with 0 if it finds the release, and with 3 if BAD is not shown to be worse.
    """
    from versus.cli.screen import Screen
    from versus.config.read.command import read_bisection
    from versus.jobs import compare as jobs
    from versus.store.run import RunKind

    with closing(Screen()) as screen:
        judged = jobs.compare(read_bisection(ends, options), screen, RunKind.BISECT)
    end_with(judged, searching=True)


@command
@with_options("budget")
def reduce(
    run: RunPath,
    options: Options,
    model: ModelName = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="A new folder. Default: one inside the run's.")] = None,
) -> None:
    """Find the smallest part of a model that shows its fault.

    It writes a run folder that holds the part as reduced.onnx.

    Exits with 0 if it finds such a part, and with 3 if the fault is spread over the model.
    """
    from versus.cli.screen import Screen
    from versus.config.read.options import read_flags
    from versus.reduce.search import reduce_run

    budget = read_flags(options).get("budget_seconds")
    with closing(Screen()) as screen:
        judged = reduce_run(run, screen, name=model, out=out, budget_seconds=budget)
    end_with(judged, searching=True)


command(handover_commands.export)
command(handover_commands.verify)
command(handover_commands.ticket)
command(machine_commands.doctor)
command(machine_commands.versions)
command(machine_commands.clean)
