"""The commands. Each imports what it needs when it runs, so that --help is quick."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from versus.base.version import __version__
from versus.cli import machine_commands
from versus.cli.exit_status import Finished
from versus.cli.flags import GroupedHelp, with_options
from versus.config.option_row import Affects
from versus.config.options import COMMON, SHAPE_OPTIONS, Options

if TYPE_CHECKING:
    from versus.config.spec import Spec
    from versus.jobs.judged_run import JudgedRun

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
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Print the plan, and stop.", rich_help_panel=COMMON)]
ModelName = Annotated[str | None, typer.Option("-m", "--model", metavar="NAME", help="Default: the worst case's.")]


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


def _end(judged: "JudgedRun", searching: bool = False) -> NoReturn:
    """Prints a run's results, and exits with the status of its verdict.

    With `searching`, a bisection or a reduction exits by whether it found what it looked for.
    """
    import shlex

    from versus.cli.screen import console, line
    from versus.cli.summary import short, show_run

    analysis = judged.analysis
    show_run(analysis, judged.folder.path)
    if judged.stopped:
        line(console(errors=True), f"To go on: versus resume {shlex.quote(short(judged.folder.path))}")
        raise judged.stopped
    if searching and analysis.bisection:
        _end_search(is_found=bool(analysis.bisection.first_bad))
    if searching and analysis.reduced:
        _end_search(is_found=analysis.reduced.is_found)
    raise Finished(_STATUSES[analysis.verdict])


def _end_search(is_found: bool) -> NoReturn:
    if is_found:
        raise Finished(0)
    raise Finished(3)


@command
@with_options()
def compare(
    targets: Annotated[list[str], typer.Argument(metavar="OLD NEW [MORE…] | REVIEW.toml")],
    options: Options,
    dry_run: DryRunFlag = False,
) -> None:
    """Measure, judge and write the report.

    \b
      versus compare 8.0 8.5 8.6 -m models/ --dim batch=1 --opt-level 0,3
      versus compare rtx-1.6 rtx-1.7          (needs no GPU and no Docker)
      versus compare review.toml              (each model as it ships; `versus init` writes one)

    A target is a version (8.5), an NGC tag (22.12), an image or .sif file, rtx-1.7, ort-1.23, pip:REQUIREMENT or
    python:PATH. The first is the baseline. Exits with 0 for GO, 1 for NO-GO, 3 for INCONCLUSIVE, 2 for wrong input,
    and 4 if it could not run.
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
            help="The quickest build (the default), or the fastest engine.",
            rich_help_panel=COMMON,
            show_default=False,
        ),
    ] = "build",
    dry_run: DryRunFlag = False,
) -> None:
    """Find the quickest build of each model that is as good.

    \b
      versus tune 8.6 -m models/ --precision fp16
      versus tune 8.0 8.5 review.toml         (as good as each model is on 8.0)
      versus tune 10.8 review.toml --for latency

    It varies the level, previews, tactic sources, --max-tactics, --tiling-level and threads. A setting that you give as
    a list is tried as given, and a single value stays. It implies --infer. Exits with 0 if every model has settings
    that pass, 1 if one has none, and 3 if that is not yet known.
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
    _end(judged)


@command
def init(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE…")],
    out: Annotated[
        str, typer.Option(metavar="FILE", help="The new file. Default: review.toml.", show_default=False)
    ] = "review.toml",
    models: Annotated[
        list[str] | None,
        typer.Option("--models", metavar="FOLDER", help="Where the files are that are not where a script says."),
    ] = None,
    variables: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A variable of a script. Repeatable.")
    ] = None,
) -> None:
    """Write a review file from models and build scripts.

    \b
      versus init build_engines.sh models/

    A source is an ONNX file, a folder, a Triton repository, a log of trtexec, or what calls it: a shell script, a
    Makefile, a README or a Python script. A build that is not understood is listed with its line. Nothing is run, and
    no file is overwritten.
    """
    import shlex

    from versus.base.units import count
    from versus.cli.screen import console, line
    from versus.cli.summary import short
    from versus.init.review_file import write_review
    from versus.init.sources import Hints

    written = write_review(sources, out, Hints.read(variables or [], models or []))
    for remark in written.remarks:
        line(console(), f"- {remark}")
    line(console(), f"Wrote {count(written.models, 'model')} to {short(written.path)}. Set its targets, then check it:")
    line(console(), f"  versus compare {shlex.quote(short(written.path))} --dry-run")


@command
@with_options("model", *SHAPE_OPTIONS, "inputs", "output", "tolerance", "score", "margin", "layer_precision", "tf32")
def convert(
    source: Annotated[str, typer.Argument(metavar="MODEL.onnx | REVIEW.toml")],
    options: Options,
    out: Annotated[
        str | None, typer.Option(metavar="FILE|DIR", help="The copy, or a folder for each model's copy.")
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="FILE", help="Check this FP16 file of your own, and write nothing.")
    ] = None,
) -> None:
    """Write an FP16 copy of a model that is shown to pass.

    \b
      versus convert model.onnx --inputs samples.npz --out model.fp16.onnx

    It simulates FP16's rounding on the CPU, and keeps in FP32 the nodes that need it. It needs no GPU and no TensorRT.
    Exits with 0 if every copy was shown to pass, 3 if one could not be shown to, and 1 if one fails.
    """
    from versus.cli.conversion import run_conversion

    raise Finished(run_conversion(source, options, out, check))


@command
@with_options(Affects.ROUNDS, "budget", "try_remedies", "junit")
def resume(
    run: RunPath,
    options: Options,
    finish_only: Annotated[bool, typer.Option("--finish-only", help="Give a finished run no more rounds.")] = False,
) -> None:
    """Finish a run, or give undecided cases more rounds."""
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
    _end(judged, searching=True)


@command
@with_options(Affects.VERDICT, "junit", without=["not_carried"])
def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN…")],
    options: Options,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="A new folder. Default: the run's own.")] = None,
    accept: Annotated[
        str | None, typer.Option(metavar="FILE", help="Judge with this file's [[accept]] entries.")
    ] = None,
) -> None:
    """Judge a run folder again without building, or join several."""
    from versus.base.paths import absolute
    from versus.config.read.options import read_flags, rule_changes_of
    from versus.config.read.review import read_accepted
    from versus.jobs import rejudge

    accepted = None
    if accept is not None:
        accepted = read_accepted(absolute(accept))
    _end(rejudge.report(runs, rule_changes_of(read_flags(options)), accepted, out, options.junit))


@command
@with_options(without=("shard", "slurm", "vs", "fail_fast"))
def bisect(
    ends: Annotated[list[str], typer.Argument(metavar="GOOD BAD | REVIEW.toml")],
    options: Options,
) -> None:
    """Find the first release that is worse.

    \b
      versus bisect 8.0 10.8 -m model.onnx

    BAD may be the older one. Exits with 0 if it finds the release, and with 3 if BAD is not shown to be worse.
    """
    from versus.cli.screen import Screen
    from versus.config.read.command import read_bisection
    from versus.jobs import compare as jobs
    from versus.store.run import RunKind

    with closing(Screen()) as screen:
        judged = jobs.compare(read_bisection(ends, options), screen, RunKind.BISECT)
    _end(judged, searching=True)


@command
@with_options("budget")
def reduce(
    run: RunPath,
    options: Options,
    model: ModelName = None,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="A new folder. Default: one inside the run's.")] = None,
) -> None:
    """Find the smallest part of a model that shows its fault.

    It writes a run folder with reduced.onnx, and exits with 0; or with 3 if the fault is spread over the model.
    """
    from versus.cli.screen import Screen
    from versus.config.read.options import read_flags
    from versus.reduce.search import reduce_run

    budget = read_flags(options).get("budget_seconds")
    with closing(Screen()) as screen:
        judged = reduce_run(run, screen, name=model, out=out, budget_seconds=budget)
    _end(judged, searching=True)


@command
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


@command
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


command(machine_commands.doctor)
command(machine_commands.versions)
command(machine_commands.clean)
