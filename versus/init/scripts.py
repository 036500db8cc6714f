"""Reads a file with the reader for its language, and makes sure that every mention of trtexec is accounted for."""

import re
from collections.abc import Mapping
from pathlib import Path

from markdown_it import MarkdownIt

from versus.base.errors import InputError
from versus.base.limits import LARGEST_LIST_BYTES
from versus.base.units import show_bytes
from versus.init import dialects
from versus.init.logs import is_a_log, read_log
from versus.init.make.recipes import read_makefile
from versus.init.python.reader import read_python
from versus.init.reading import (
    CANNOT_BE_RECORDED,
    LIKE_A_CALL,
    MENTION,
    OTHER_BUILDER,
    RECORD_IT,
    NotFollowed,
    Reading,
    SkipReason,
)
from versus.init.shell.flow import EXITS_ON_FAILURE
from versus.init.shell.reader import Shell
from versus.init.shell.syntax import Script
from versus.init.shell.variables import IS_PLAIN_SH

_LANGUAGES = {
    "shell": r"sh|bash|dash|slurm|sbatch",
    "markdown": r"md|markdown|mdx",
    "make": r"mk|make|(gnu)?makefile",
    "python": r"py|python[0-9.]*",
    "batch": r"bat|batch|cmd|bash-cmd",
    "powershell": r"ps1|powershell|pwsh",
    "docker": r"docker(file)?|containerfile",
    "other": r"zsh|fish|t?csh|ya?ml|json|ipynb|toml|ini|cfg|cmake|cmakelists|justfile|jenkinsfile|groovy|bzl|bazel"
    r"|c|cc|cpp|cu|h|hpp|go|rs|rb|pl|js|ts|java|cs",
}
"""For each language, a pattern of its file suffixes, its file names and the labels of its code blocks in Markdown."""
_AS_SHELL = {"batch": dialects.from_batch, "powershell": dialects.from_powershell, "docker": dialects.from_dockerfile}
_CLONE = re.compile(r"git clone .*/([\w.-]+?)(?:\.git)?(?=\s)")
_CALL_IN_PROSE = re.compile(r"trtexec(\.exe)?((\s|\\\n)+--?[A-Za-z][^\s`]*)+(?=[ \t]*(`|$))", re.MULTILINE)
"""Matches a trtexec call in prose: one that has only flags up to the end of its line or of its inline code span."""


def read_script(text: str, path: Path, start: Path, given: Mapping[str, str]) -> Reading:
    """Finds the trtexec calls in a log, or in a script as if run in `start`, and explains every other mention."""
    reading = Reading(path=path, start=start, given=given)
    text = dialects.with_plain_dashes(text)
    language, shell = language_of(path, text), Shell(reading)
    shell.state.turn(EXITS_ON_FAILURE, bool(re.match(r"#!\S+ -\w*e", text)))
    shell.state.turn(IS_PLAIN_SH, asks_for_plain_sh(text))
    try:
        if language == "markdown":
            _read_markdown(text, shell)
        elif language is None:
            _read_piece(dialects.as_typed(text), None, 1, shell)
        elif language != "other":
            _read_piece(text, language, 1, shell)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read\n  {RECORD_IT}") from None
    shell.finish()
    default_reason = SkipReason.NO_CALL
    if language == "markdown":
        default_reason = SkipReason.PROSE
    elif language == "other":
        default_reason = SkipReason.OTHER_LANGUAGE
    elif reading.stops:
        default_reason = SkipReason.NOT_READ
    _explain_the_rest(text, reading, default_reason)
    return reading


def asks_for_plain_sh(text: str) -> bool:
    """Whether a script's `#!` line names sh or dash, which lack much of bash's syntax."""
    return bool(re.match(r"#!.*[/ ](da)?sh\b", text))


def language_of(path: Path, text: str) -> str | None:
    """Returns a file's language, going by its name or else its `#!` line. Plain text, such as a log, has None."""
    language = _language(path.suffix[1:]) or _language(path.name.partition(".")[0])
    if language or not text.startswith("#!"):
        return language
    first_line = text.partition("\n")[0].strip()
    for word in re.split(r"[/ ]", first_line):
        if language := _language(word):
            return language
    return "other"


def _language(label: str) -> str | None:
    for language, labels in _LANGUAGES.items():
        if re.fullmatch(labels, label.lower()):
            return language
    return None


def _read_piece(text: str, language: str | None, first_line: int, shell: Shell) -> None:
    """Reads a whole file, or one code block of a Markdown file, with the reader for its language."""
    reading = shell.reading
    if not language and is_a_log(text):
        read_log(text, first_line, reading)
    elif len(text) > LARGEST_LIST_BYTES:
        raise InputError(
            f"{reading.path} is over {show_bytes(LARGEST_LIST_BYTES)}, and is no log of trtexec\n"
            "  give init the script that calls trtexec"
        )
    elif language in ("make", "python"):
        try:
            if language == "make":
                read_makefile(text, first_line, reading)
            elif MENTION.search(text):
                read_python(text, first_line, reading)
        except NotFollowed as stop:
            reading.stops.append(stop.doubt)
    elif language in _AS_SHELL:
        shell.read(_AS_SHELL[language](text), first_line)
    elif language != "other":
        shell.read(text, first_line)


def _read_markdown(text: str, shell: Shell) -> None:
    """Reads a Markdown file's code blocks, and the trtexec calls in its prose, as if all were typed into one shell."""
    clone = _CLONE.search(text)
    for block in MarkdownIt().parse(text):
        if not block.map:
            continue
        first_line = block.map[0] + 1
        if block.type == "inline":
            _read_prose(block.content, first_line, shell)
        elif block.type in ("fence", "code_block"):
            if block.type == "fence":
                first_line += 1
            _read_code_block(block.content, block.info, first_line, shell)
            # `git clone` and `cd` lead to where the README is.
            if clone and shell.state.text("PWD") == str(shell.reading.start / clone[1]):
                shell.state.set("PWD", [str(shell.reading.start)])


def _read_prose(text: str, first_line: int, shell: Shell) -> None:
    for match in _CALL_IN_PROSE.finditer(text):
        call = match[0]
        if "--onnx=" in call:
            line = first_line + text.count("\n", 0, match.start())
            _read_piece(call, dialects.of_typed_commands(call, None), line, shell)


def _read_code_block(code: str, info: str, first_line: int, shell: Shell) -> None:
    """Reads one Markdown code block. `info` is the text after its opening fence, which may name its language."""
    label = re.split(r"\W", info.strip())[0]
    language = _language(label)
    if language not in ("make", "python", "docker", "other"):
        code = dialects.as_typed(code)
        language = dialects.of_typed_commands(code, language)
    # A block with no label may also hold a program's output.
    if MENTION.search(code) or not (language or Script(code).parse().has_error):
        _read_piece(code, language, first_line, shell)


def _explain_the_rest(text: str, reading: Reading, default_reason: SkipReason) -> None:
    """Records a reason for each line that mentions a builder, or has a call's cut-off flags, and has no reason yet."""
    accounted_for = set(reading.reasons)
    for call in reading.calls:
        accounted_for |= call.all_lines()
    is_a_log_file = is_a_log(text) and default_reason is SkipReason.NO_CALL
    follows_a_call = False
    for number, line in enumerate(text.split("\n"), 1):
        is_comment = re.match(r"\s*(#|//|::|@?rem\s)", line, re.IGNORECASE) and default_reason is not SkipReason.PROSE
        if OTHER_BUILDER.search(line) and not is_comment and not is_a_log_file:
            reading.reasons[number] = SkipReason.OTHER_BUILDER
            if CANNOT_BE_RECORDED.search(line):
                reading.reasons[number] = SkipReason.CANNOT_BE_RECORDED
        elif number not in accounted_for and MENTION.search(line):
            if is_comment:
                reading.explain(number, SkipReason.COMMENT)
            elif LIKE_A_CALL.search(line) or default_reason in (SkipReason.OTHER_LANGUAGE, SkipReason.NOT_READ):
                reading.explain(number, default_reason)
            else:
                reading.explain(number, SkipReason.NAMED)
        elif number not in accounted_for and follows_a_call and re.match(r"\s*--[A-Za-z]", line):
            reading.explain(number, SkipReason.STRANDED)
        follows_a_call = number in accounted_for and number not in reading.reasons
