"""Traces the one path of a plain Python script to find its trtexec calls. Nothing in the script is imported or run.

Reading stops at the first statement that is unsupported, or whose condition cannot be worked out.
"""

import ast
import re
import warnings
from contextlib import suppress

from versus.init.python.expressions import EXITS, PRINTS, Exit, Expressions, not_followed
from versus.init.python.values import Imported, PythonFunction, Value, as_text, items_of
from versus.init.reading import DEEPEST, MENTION, UNKNOWN, NotFollowed, Reading, SkipReason

Jump = ast.Break | ast.Continue | ast.Return | None
"""The statement that ended a block early, if one did."""
_RESULT = "the function's result"
_MAKES_A_FOLDER = re.compile(r"os\.makedirs|.*\.mkdir")


def read_python(text: str, first_line: int, reading: Reading) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.increment_lineno(ast.parse(text), first_line - 1)
    except SyntaxError as error:
        raise NotFollowed(first_line + (error.lineno or 1) - 1, "", f"is not Python 3: {error.msg}") from None
    except (ValueError, MemoryError):
        raise NotFollowed(first_line, "syntax that is not Python 3") from None
    module = _Module(reading)
    try:
        with suppress(Exit):
            module.block(tree.body)
    finally:
        module.explain_pieces()


class _Module(Expressions):
    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._pieces: dict[int, set[str]] = {}
        """For each line that stores part of a trtexec command in a variable, the command's `--onnx` arguments."""

    def block(self, statements: list[ast.stmt]) -> Jump:
        for statement in statements:
            self.reading.count_steps()
            if jump := self._statement(statement):
                return jump
        return None

    def _statement(self, node: ast.stmt) -> Jump:
        is_at_the_top = len(self.frames) == 1
        match node:
            case ast.Pass():
                pass
            case ast.Import() | ast.ImportFrom() if node.names[0].name != "*":
                self._import(node)
            case ast.FunctionDef(decorator_list=[], args=ast.arguments(vararg=None, kwarg=None)) if is_at_the_top:
                self._define(node)
            case ast.Expr(value=value):
                self.evaluate(value)
                match value:
                    case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="append" | "extend")):
                        self._note_pieces(value, self.look_up(name))
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                result = self.evaluate(value)
                self._note_pieces(value, result)
                self._assign(target, result)
            case ast.AugAssign(target=ast.Name(id=name) as target, op=sign, value=value):
                result = self.evaluate(ast.copy_location(ast.BinOp(target, sign, value), node))
                self._note_pieces(value, result)
                if isinstance(items := self.look_up(name), list):
                    items[:] = items_of(result)
                else:
                    self._assign(target, result)
            case ast.If():
                return self._if(node)
            case ast.For(orelse=[]):
                return self._for(node)
            case ast.Break() | ast.Continue():
                return node
            case ast.Return(value=value):
                self.frames[-1][_RESULT] = self.evaluate(value) if value else None
                return node
            case ast.Assert(test=test) if self.truth_of(test) is not False:
                pass
            case ast.With(items=[ast.withitem(ast.Call(func=ast.Name(id="open")) as opening, file)]):
                self._assign(file or ast.Name("_"), self.evaluate(opening))
                return self.block(node.body)
            case ast.Try(orelse=[]) if all(_fails(handler.body) for handler in node.handlers):
                if self.block(node.body) and node.finalbody:
                    raise not_followed(node)
                return self.block(node.finalbody)
            case ast.Try(orelse=[], finalbody=[]):
                return self._try_one_call(node)
            case _:
                raise not_followed(node)
        return None

    def _try_one_call(self, node: ast.Try) -> Jump:
        """Traces a `try` that starts with a call of trtexec, which succeeds, and that only reports on it afterwards."""
        first, *rest = node.body
        reports = list(rest)
        for handler in node.handlers:
            reports += handler.body
        count_before = len(self.reading.calls)
        for report in reports:
            if not (isinstance(report, ast.Return) or _only_prints_or_makes_a_folder(report) or _fails([report])):
                raise not_followed(node)
        jump = self.block([first])
        if len(self.reading.calls) == count_before:
            raise not_followed(node)
        return jump or self.block(rest)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.ImportFrom):
                self.frames[-1][alias.asname or alias.name] = Imported(f"{node.module}.{alias.name}")
            elif alias.asname:
                self.frames[-1][alias.asname] = Imported(alias.name)
            else:
                package = alias.name.partition(".")[0]
                self.frames[-1][package] = Imported(package)

    def _define(self, node: ast.FunctionDef) -> None:
        is_a_generator = any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in ast.walk(node))
        if is_a_generator or node.args.posonlyargs or node.args.kwonlyargs:
            raise not_followed(node)
        pairs = zip(reversed(node.args.args), reversed(node.args.defaults), strict=False)
        defaults = {parameter.arg: self.evaluate(default) for parameter, default in pairs}
        self.frames[-1][node.name] = PythonFunction(node, defaults)

    def call_function(self, function: PythonFunction, arguments: dict[str, Value], node: ast.Call) -> Value:
        if len(self.frames) > DEEPEST or "**" in arguments or any(isinstance(item, ast.Starred) for item in node.args):
            raise not_followed(node)
        self.frames.append(arguments)
        self.block(function.definition.body)
        return self.frames.pop().get(_RESULT)

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(id=name):
                # The user can give a name with --set, and no other expression.
                if isinstance(value, str) and re.fullmatch(rf"{UNKNOWN}\{{[\w.]*[^\w.}}][^{{]*\}}", value):
                    value = self.given(name)
                self.frames[-1][name] = value
            case ast.Tuple(elts=targets) if isinstance(value, list | tuple) and len(value) == len(targets):
                for inner, item in zip(targets, value, strict=True):
                    self._assign(inner, item)
            case ast.Subscript(owner, ast.Constant(value=str(name))) if self.evaluate(owner) == Imported("os.environ"):
                self.environment[name] = as_text(value)
            case _:
                raise not_followed(target)

    def _if(self, node: ast.If) -> Jump:
        holds = self.truth_of(node.test)
        if holds is not None:
            return self.block(node.body if holds else node.orelse)
        # Only a run that does not fail is read.
        if _fails(node.body):
            return self.block(node.orelse)
        if all(map(_only_prints_or_makes_a_folder, node.body + node.orelse)):
            return None
        match node:
            case ast.If(test=ast.UnaryOp(ast.Not(), ast.Call(function, [path])), orelse=[]):
                if ast.unparse(function) in ("os.path.exists", "os.path.isfile"):
                    return self._make_if_missing(as_text(self.evaluate(path)), node)
        raise not_followed(node)

    def _make_if_missing(self, path: str, node: ast.If) -> Jump:
        """Traces a block that runs only if a file is missing. That file must be an engine which the block builds."""
        calls = self.reading.calls
        count_before, is_understood = len(calls), False
        try:
            jump = self.block(node.body)
            is_understood = any(f"--saveEngine={path}" in call.arguments for call in calls[count_before:])
        finally:
            if not is_understood:
                del calls[count_before:]
        if not is_understood:
            raise not_followed(node)
        return jump

    def _for(self, node: ast.For) -> Jump:
        items = self.evaluate(node.iter)
        at_first = items_of(items)
        for item in at_first:
            if isinstance(item, str) and item.startswith(UNKNOWN):
                raise not_followed(node)
            self._assign(node.target, item)
            jump = self.block(node.body)
            if items_of(items) != at_first:
                raise not_followed(node)
            if isinstance(jump, ast.Return):
                return jump
            if isinstance(jump, ast.Break):
                break
        return None

    def _note_pieces(self, node: ast.expr, value: Value) -> None:
        """Records the lines on which a statement stores parts of a trtexec command in a variable."""
        for part in ast.walk(node):
            if isinstance(part, ast.Constant) and MENTION.search(str(part.value)):
                models = _models_in(items_of(value) if isinstance(value, list | tuple) else [value])
                for line in range(part.lineno, (part.end_lineno or 0) + 1):
                    self._pieces.setdefault(line, set()).update(models or re.findall("--onnx", str(part.value)))

    def explain_pieces(self) -> None:
        """Says of each line that stores part of a trtexec command whether a call has used it."""
        built: set[str] = set()
        for call in self.reading.calls:
            built.update(_models_in(list(call.arguments)))
        for line, models in self._pieces.items():
            is_used = self.reading.calls and built >= models
            self.reading.explain(line, SkipReason.VARIABLE if is_used else SkipReason.UNUSED)


def _models_in(words: list[Value]) -> list[str]:
    return re.findall(r"--onnx=\S*", re.sub("[\"']", "", " ".join(map(as_text, words))))


def _only_prints_or_makes_a_folder(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
        return False
    called = [ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return all(PRINTS.fullmatch(name) or _MAKES_A_FOLDER.fullmatch(name) or name == "str" for name in called)


def _fails(block: list[ast.stmt]) -> bool:
    """Whether a block does nothing but print, and then end the script with an error."""
    if not all(map(_only_prints_or_makes_a_folder, block[:-1])):
        return False
    match block[-1]:
        case ast.Raise() as statement:
            return not re.fullmatch(r"raise SystemExit(\(0?\))?", ast.unparse(statement))
        case ast.Expr(value=ast.Call(func=function, args=[status])) if ast.unparse(function) in EXITS:
            return ast.unparse(status) not in ("0", "None") and not isinstance(status, ast.Call)
    return False
