"""Evaluates a Python script's expressions without running it, and hands the commands they run to the shell reader."""

import ast
import re
import shlex
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import PurePosixPath

from versus.init.python import values
from versus.init.python.values import Imported, PythonFunction, Value, as_text, is_known, items_of, unknown_named
from versus.init.reading import LIKE_A_CALL, LONGEST_VALUE, NotFollowed, Reading, SkipReason, joined
from versus.init.shell.reader import Shell
from versus.init.shell.variables import IS_PLAIN_SH

PRINTS = re.compile(r"print|len|.*\b(logging|logger|log)\.(debug|info|warning|error)", re.IGNORECASE)
EXITS = ("sys.exit", "exit", "quit")
_RUNS = re.compile(r"subprocess\.(run|call|check_call|check_output|Popen)|os\.(system|popen)")
_RUNNING_OPTIONS = re.compile(
    r"shell|cwd|check|std(in|out|err)|capture_output|text|encoding|universal_newlines|timeout"
)
_CHANGES_THE_RUN = re.compile(
    r"exec|eval|globals|locals|vars|[gs]etattr|__import__|(sys\.)?exit|quit|.*(chdir|load_dotenv)"
    r"|os\.(environ(?!\.get$).*|(put|unset)env|_exit|system|popen|(exec|spawn|fork)\w*)"
    r"|subprocess\.(run|call|check_\w+|Popen|get\w+)"
)
"""Matches the library functions that run a command, end the script, or change its variables or its folder."""


class Exit(Exception):
    """Raised where the script that is being read ends."""


def not_followed(node: ast.stmt | ast.expr) -> NotFollowed:
    return NotFollowed(node.lineno, ast.unparse(node))


class Expressions(ABC):
    """The part of the Python reader that evaluates expressions. A subclass traces the statements."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.folder = reading, str(reading.start)
        self.environment: dict[str, str] = {}
        """The variables that the script has put into `os.environ`."""
        self.frames: list[dict[str, Value]] = [{"__file__": str(reading.path), "__name__": "__main__"}]
        """The call stack: the module's variables, then the local variables of each function that is being traced."""

    @abstractmethod
    def call_function(self, function: PythonFunction, arguments: dict[str, Value], node: ast.Call) -> Value:
        """Traces a call of one of the script's functions, and returns its result."""

    def given(self, name: str) -> Value:
        """Returns the value that --set gives a name, or else an unknown value."""
        text = self.reading.given.get(name, unknown_named(name))
        return {"True": True, "False": False}.get(text, text)

    def look_up(self, name: str) -> Value:
        """Returns a variable's value. A name that the script never set is taken for a built-in."""
        return self.frames[-1].get(name, self.frames[0].get(name, Imported(name)))

    def evaluate(self, node: ast.expr) -> Value:
        with suppress(ValueError, LookupError):
            value = self._value(node)
            if len(repr(value)) > LONGEST_VALUE:
                raise not_followed(node)
            return value
        return self.given(ast.unparse(node))

    def _value(self, node: ast.expr) -> Value:
        """Evaluates an expression, and raises ValueError if its value is unknown."""
        match node:
            case ast.Constant(value=str() | int() | None as constant):
                return constant
            case ast.Name(id=name):
                return self.look_up(name)
            case ast.JoinedStr(values=pieces):
                return "".join(as_text(self.evaluate(piece)) for piece in pieces)
            case ast.FormattedValue(value=inner, format_spec=None, conversion=-1):
                return self.evaluate(inner)
            case ast.List(elts=items):
                return self._items(items)
            case ast.Tuple(elts=items):
                return tuple(self._items(items))
            case ast.BinOp(left=left, op=sign, right=right):
                return values.operation(self.evaluate(left), sign, self.evaluate(right))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                holds = self.truth_of(test)
                if holds is not None:
                    return self.evaluate(body if holds else orelse)
                self.pass_over(body)
                self.pass_over(orelse)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                holds = self.truth_of(operand)
                if holds is not None:
                    return not holds
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as sign], comparators=[right]):
                first, second = self.evaluate(left), self.evaluate(right)
                # The values of --set are text, whatever type the script would give them.
                if is_known(first) and is_known(second) and type(first) is type(second):
                    return (first == second) == isinstance(sign, ast.Eq)
            case ast.Attribute(value=inner, attr=name):
                owner = self.evaluate(inner)
                if isinstance(owner, Imported) and ast.unparse(node) not in self.reading.given:
                    return Imported(f"{owner.name}.{name}")
                if isinstance(owner, PurePosixPath) and name == "parent" and is_known(owner):
                    return owner.parent
                self._hand_over(owner, node)
            case ast.Subscript(value=inner) if ast.unparse(inner) == "os.environ":
                pass
            case ast.Call():
                return self._call(node)
            case _:
                self.pass_over(node)
        raise ValueError(node)

    def truth_of(self, node: ast.expr) -> bool | None:
        """Evaluates a condition, or returns None. A 0 from --set may be a text or a number, so it is unknown."""
        value = self.evaluate(node)
        if not is_known(value) or (value == "0" and self.reading.given):
            return None
        return bool(value)

    def _items(self, nodes: list[ast.expr]) -> list[Value]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += items_of(self.evaluate(node.value))
            else:
                items.append(self.evaluate(node))
        return items

    def pass_over(self, node: ast.expr) -> None:
        """Skips an unsupported expression, or stops reading if it could change a variable or run a command."""
        for inner in ast.walk(node):
            if isinstance(inner, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Lambda):
                raise not_followed(node)
            is_a_name = isinstance(inner, ast.Name | ast.Attribute) and re.fullmatch(r"[\w.]+", ast.unparse(inner))
            if is_a_name and isinstance(inner, ast.expr):
                self._hand_over(self.evaluate(inner), node)

    def _hand_over(self, value: Value, node: ast.expr) -> None:
        """Notes that code which is not traced has got hold of a value, and may change it, call it or run it."""
        if isinstance(value, PythonFunction) or (
            isinstance(value, Imported) and _CHANGES_THE_RUN.fullmatch(value.name)
        ):
            raise not_followed(node)
        if isinstance(value, str) and LIKE_A_CALL.search(value) and value != "--onnx":
            self.reading.explain(node.lineno, SkipReason.NO_CALL)
        if isinstance(value, list | tuple):
            for item in value:
                self._hand_over(item, node)
        if isinstance(value, list):
            value[:] = [unknown_named(f"what line {node.lineno} may change")]

    def _call(self, node: ast.Call) -> Value:
        """Evaluates a call of a function or method, and raises ValueError if its result is unknown."""
        owner: Value = None
        callee: Value = None
        if isinstance(node.func, ast.Attribute):
            owner = self.evaluate(node.func.value)
            if isinstance(owner, Imported):
                callee = Imported(f"{owner.name}.{node.func.attr}")
                owner = None
        else:
            callee = self.evaluate(node.func)
        arguments = self._items(node.args)
        named = {keyword.arg or "**": self.evaluate(keyword.value) for keyword in node.keywords}
        if isinstance(callee, PythonFunction):
            names = [parameter.arg for parameter in callee.definition.args.args]
            return self.call_function(callee, callee.defaults | dict(zip(names, arguments, strict=False)) | named, node)
        with suppress(ValueError):
            if isinstance(callee, Imported):
                return self._call_imported(callee.name, arguments, named, node)
            if isinstance(node.func, ast.Attribute):
                return values.result_of_method(owner, node.func.attr, arguments, named, self.folder)
        if not PRINTS.fullmatch(ast.unparse(node.func)):
            self._hand_over((callee, owner, *arguments, *named.values()), node)
        raise ValueError(node)

    def _call_imported(self, name: str, arguments: list[Value], named: dict[str, Value], node: ast.Call) -> Value:
        if _RUNS.fullmatch(name) and len(arguments) == 1:
            self._run(arguments[0], name.startswith("os.") or named.get("shell", False), named, node)
            return unknown_named(f"{name}()")
        if name in EXITS:
            raise Exit
        if named:
            raise ValueError(name)
        if name == "os.chdir" and arguments:
            self.folder = joined(self.folder, as_text(arguments[0]))
            return None
        return values.result_of_function(name, arguments, self.folder)

    def _run(self, command: Value, has_a_shell: Value, named: dict[str, Value], node: ast.Call) -> None:
        """Traces a call such as `subprocess.run` or `os.system`, by handing its command to the shell reader."""
        is_a_list = isinstance(command, list | tuple)
        if has_a_shell is not (not is_a_list) or not all(map(_RUNNING_OPTIONS.fullmatch, named)):
            raise not_followed(node)
        text = as_text(command)
        if is_a_list:
            text = shlex.join(map(as_text, items_of(command)))
        shell = Shell(self.reading, joined(self.folder, as_text(named.get("cwd") or ".")), self.environment)
        shell.state.turn(IS_PLAIN_SH, True)
        shell.read_at(text, range(node.lineno, (node.end_lineno or node.lineno) + 1))
