"""Makes Typer's flags from the table of options, and groups them in the help."""

import functools
import inspect
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from versus.base.errors import raise_all
from versus.config.option_row import Affects, Option
from versus.config.options import GROUPS, OUTPUT, Options, select_options

Command = Callable[..., None]
RunPath = Annotated[str, typer.Argument(metavar="RUN")]
ModelName = Annotated[
    str | None, typer.Option("-m", "--model", metavar="NAME", help="Default: the model that did worst.")
]
_WORTH_GROUPING = 12


def _parameter(option: Option) -> inspect.Parameter:
    """The function parameter from which Typer makes an option's flag."""
    flag = option.flag
    if option.is_on_or_off:
        flag += f"/{option.opposite_flag}"
    declared = typer.Option(
        *filter(None, [option.short_flag, flag]),
        metavar=option.metavar or None,
        help=option.help,
        rich_help_panel=option.group,
        show_default=False,
    )
    kind = Options.__annotations__[option.key]
    if option.default == ():
        # Typer needs a list for a flag that may be repeated.
        kind = list[str] | None
    annotation = Annotated[kind, declared]  # type: ignore[valid-type]
    return inspect.Parameter(option.key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_options(*wanted: str | Affects, without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Gives a command the flags that `select_options` picks, and passes their values to it as `options`."""
    chosen = select_options(*wanted, without=without)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {}
            for option in chosen:
                value = arguments.pop(option.key)
                if value is not None:
                    given[option.key] = value
            command(options=Options(**given), **arguments)

        declared = inspect.signature(command).parameters.values()
        parameters = [parameter for parameter in declared if parameter.name != "options"]
        parameters += [_parameter(option) for option in chosen]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


class GroupedHelp(TyperCommand):
    """A command with plain help text in sections.

    Rich's help would take longer to import than everything else that --help needs.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parses the arguments. A flag of trtexec is refused with advice on what to write instead."""
        known: set[str] = set()
        for parameter in self.get_params(ctx):
            known.update(parameter.opts, parameter.secondary_opts)
        unknown = [word for word in args if word.startswith("--") and word.partition("=")[0] not in known]
        if unknown and "--model" in known:
            from versus.init.trtexec_flags import advice_for

            advice = [advice_for(word) for word in unknown]
            raise_all([text for text in advice if text])
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """The words of the usage line: each argument's metavar, without the braces that Typer adds."""
        metavars = [str(parameter.metavar) for parameter in self.params if parameter.param_type_name == "argument"]
        return [*metavars, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in GROUPS}
        for parameter in self.get_params(ctx):
            if parameter.param_type_name == "option" and (record := parameter.get_help_record(ctx)):
                groups[getattr(parameter, "rich_help_panel", None) or OUTPUT].append(record)
        if len(self.params) < _WORTH_GROUPING:
            groups = {"Options": list(chain.from_iterable(groups.values()))}
        for name, records in groups.items():
            if records:
                with formatter.section(name):
                    formatter.write_dl(records)
