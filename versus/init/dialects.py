"""Translates Windows scripts, Dockerfiles and pasted terminal sessions into shell scripts, line for line.

A line that cannot be translated becomes a special command, which marks every later trtexec call as not understood.
"""

import json
import re
import shlex
from dataclasses import dataclass, field

from versus.init.reading import OUTSIDE_COMMAND, unknown

_PROMPT = re.compile(r"^[ \t]*(?:(?:\(\S+\) )?(?:\S+@\S+?[$#]|\$|PS [^>\n]*>)[ \t]|[A-Z]:\\[^>\n]*>|!(?=\S))", re.M)
_BATCH_WITHOUT_EFFECT = re.compile(
    r"(rem\b|::).*|(echo|title)\b[^&|>]*|pause|cls|setlocal( \w+)*|(if not exist \S+ )?(mkdir|md) [^&|]*"
    r"|call \S*(activate|vcvars)[^&|]*|if (errorlevel 1|\S+ (neq|==) \S+|not exist \S+) exit( /b)? [1-9]"
    r"|if (errorlevel 1|\W*errorlevel\W* neq 0) exit( /b)?( \W*errorlevel\W*)?|",
    re.IGNORECASE,
)
_BATCH_KEYWORD = re.compile(
    r"(if|for|goto|call|set|endlocal|shift|start|exit|chdir|cmd)\b|[:()]|[A-Z]:$", re.IGNORECASE
)
_POWERSHELL_WITHOUT_EFFECT = re.compile(
    r"#.*|(Write-\w+|New-Item|Set-StrictMode)\b[^;{}=]*|if \(\$LASTEXITCODE -ne 0\) \{ (exit|throw)\b[^;{}]*\}|",
    re.IGNORECASE,
)
_POWERSHELL_KEYWORD = re.compile(
    r"(if|else\w*|for\w*|while|do|switch|function|param|try|exit|return|break|sl|chdir|iex|export|\w+-\w+)\b|[$\[]|\.\s",
    re.IGNORECASE,
)
_TYPESET_FLAG = re.compile(r"""(?<![^\s"'`])(?:-?[\u2013\u2014]-?)(?=[a-z][A-Za-z0-9]+(?:[=\s"'`]|$))""")
"""Matches the en or em dash that a blog or a word processor makes of a flag's two hyphens."""
_AS_TYPED = str.maketrans("\u00a0“”", ' ""', "\u200b")
"""Undoes a web page's no-break spaces, curly quotes and zero-width spaces."""
_OWN_FOLDER = '$(dirname "$0")'


def with_plain_dashes(text: str) -> str:
    """Gives each flag its two hyphens back. trtexec refuses a typeset dash, so no build that works has one."""
    return _TYPESET_FLAG.sub("--", text)


def as_typed(text: str) -> str:
    """Removes the prompts and the typesetting from pasted commands, and any blanks after a line's closing backslash."""
    text = re.sub(r"\\[ \t]+\n", "\\\\\n", _PROMPT.sub("", text.translate(_AS_TYPED)))
    return re.sub(r"(?<=\\\n)> ", "", text)


def of_typed_commands(text: str, labelled: str | None) -> str | None:
    """Returns "batch" or "powershell" if a block of commands is for Windows. People label such blocks `bash` too."""
    if labelled in ("batch", "powershell"):
        return labelled
    if re.search(r"\s`[ \t]*\n\s*-", text):
        return "powershell"
    is_a_log = "&&&&" in text
    if re.search(r"\s\^[ \t]*\n|trtexec\.exe.*\\[\w.]", text) and not is_a_log:
        return "batch"
    return None


def _with_slashes(text: str, continuation: str) -> str:
    """Turns the backslashes of Windows paths into slashes, and the line continuation character into a backslash."""
    return re.sub(rf"{continuation}[ \t]*\n", "\\\\\n", text.replace("\\", "/"))


def _in_place_of(line: str, command: str = "") -> str:
    """Pads a command to as many lines as the line that it replaces, so that line numbers stay the same."""
    return command + "\n" * line.count("\n")


def _has_syntax(line: str, characters: str) -> bool:
    """Whether the line has one of these characters outside quotes, variables, `&&` and redirections."""
    bare = re.sub(rf"""{re.escape(_OWN_FOLDER)}|"[^"]*"|'[^']*'|\$\{{\w+\}}|&&|\|\||>&[12]""", "", line)
    return any(character in bare for character in characters)


def from_batch(text: str) -> str:
    """Translates a batch file. It supports `set NAME=VALUE`, `%NAME%`, `cd`, `pushd`, `popd` and plain commands."""
    text = _with_slashes(text.replace("$", unknown("$")).replace("'", '"\'"'), r"\^")
    text = text.replace("%~dp0", _OWN_FOLDER + "/")
    text = re.sub(r"%%~?[A-Za-z]+|%~\w+|%\w+:[^%\n]*%|!\w+!", lambda match: unknown(match[0]), text)
    text = re.sub(r"%([A-Za-z_]\w*)%", lambda match: f"${{{match[1].upper()}}}", text).replace("${CD}", "${PWD}")
    text = re.sub(r"%([0-9*])", r"${\1}", text)
    lines = []
    for written in re.split(r"(?<!\\)\n", text):
        line = written.strip(" \t").removeprefix("@")
        if _BATCH_WITHOUT_EFFECT.fullmatch(line):
            line = _in_place_of(line)
        elif match := re.fullmatch(r'(?i)set\s+(?:"(\w+)=([^"]*)"|(\w+)=([^"&|<>^]*|"[^"]*"))', line):
            value = (match[2] or match[4] or "").strip('"')
            line = f'export {(match[1] or match[3]).upper()}="{value}"'
        elif match := re.fullmatch(r"(?i)(cd|pushd|popd)(?:\s+/d)?(\s[^&|]*)?", line):
            line = match[1].lower() + (match[2] or "")
            # On Windows a bare `cd` stays where it is, and in a shell it would go home.
            if line == "cd":
                line = "cd ."
        elif _BATCH_KEYWORD.match(line) or _has_syntax(line, "&();#`^{") or re.search(r"(?i)[&|]\s*(set|goto)\b", line):
            line = _in_place_of(line, OUTSIDE_COMMAND)
        lines.append(line)
    return "\n".join(lines)


def from_powershell(text: str) -> str:
    """Translates PowerShell. It supports `$name = VALUE` with a text or a number, `cd`, and plain commands."""
    text = re.sub(r"(?s)<#.*?#>", lambda match: re.sub(r"(?m)^", "# ", match[0]), _with_slashes(text, "`"))
    text = re.sub(r"(?im)^(\s*)\$env:(?=\w+\s*=)", r"\1export $", text)
    text = re.sub(r"(?i)\$(?:env:)?(\{?\w+)", lambda match: f"${match[1].upper()}", text)
    lines = []
    for written in re.split(r"(?<!\\)\n", text.replace("$PSSCRIPTROOT", _OWN_FOLDER)):
        line = written.strip(" \t")
        for theirs, ours in (("Set", "cd"), ("Push", "pushd"), ("Pop", "popd")):
            line = re.sub(rf"(?i)^{theirs}-Location\b( -Path)?", ours, line)
        if _POWERSHELL_WITHOUT_EFFECT.fullmatch(line):
            line = _in_place_of(line)
        elif match := re.fullmatch(r"""(export )?\$(\w+)\s*=\s*("[^"`]*"|'[^']*'|[0-9]+)(\s+#.*)?""", line):
            line = f"{match[1] or ''}{match[2]}={match[3]}"
        elif _POWERSHELL_KEYWORD.match(line) or _has_syntax(line.removeprefix("& "), "&;(){}@`"):
            line = _in_place_of(line, OUTSIDE_COMMAND)
        lines.append(line.removeprefix("& "))
    # PowerShell never splits the value of a variable.
    return "IFS=; " + "\n".join(lines)


def from_dockerfile(text: str) -> str:
    """Translates a Dockerfile. Each RUN becomes a subshell. Comments and empty lines do not end an instruction."""
    lines, is_continued, closing = [], False, ""
    stage = _Stage(has_two_commands=all(re.search(rf"(?im)^\s*{name}\s", text) for name in ("ENTRYPOINT", "CMD")))
    for line in text.split("\n"):
        if not line.strip() or line.lstrip().startswith("#"):
            lines.append("\\" if is_continued else line)
            continue
        line = line.rstrip()
        if not is_continued:
            instruction, _, rest = re.sub(r"\s+", " ", line.strip(), count=1).partition(" ")
            line, closing = stage.command_for(instruction.upper(), rest.strip())
        is_continued = line.endswith("\\")
        if closing and not is_continued:
            # A comment at the end of the line would swallow the closing bracket.
            line = re.sub(r"\s#[^'\"]*$", "", line) + closing
        lines.append(line)
    return "\n".join(lines)


@dataclass
class _Stage:
    """The variables and the working folder that a Dockerfile has set, which a later FROM makes unknown."""

    has_two_commands: bool
    """Whether the file has both ENTRYPOINT and CMD, which Docker joins into one command."""
    has_started: bool = False
    variables: list[str] = field(default_factory=list)
    has_a_folder: bool = False

    def command_for(self, instruction: str, rest: str) -> tuple[str, str]:
        """Translates an instruction's first line. Also returns the text to append to the instruction's last line."""
        continuation = " \\" if rest.endswith("\\") else ""
        match instruction:
            case "CMD" if re.fullmatch(r"\W*(bin/)?(ba)?sh\W*", rest):
                return "", ""
            case "RUN" | "CMD" | "ENTRYPOINT" if "<<" not in rest:
                if instruction != "RUN" and self.has_two_commands:
                    return f"( {OUTSIDE_COMMAND}; {_shell_form(rest)}", " )"
                return f"( {_shell_form(rest)}", " )"
            case "ARG" | "ENV":
                if instruction == "ARG":
                    rest = re.sub(r"^(\w+)=(\S*)$", r"\1=${\1:-\2}", rest)
                rest = re.sub(r"^(\w+)\s+(.*)", r'\1="\2"', rest)
                if self.has_started:
                    self.variables += re.findall(r"(?:^|\s)(\w+)=", rest)
                return f"export {rest}", ""
            case "WORKDIR":
                self.has_a_folder = True
                return f"cd {rest}", ""
            case "FROM":
                # A new stage may or may not start from an earlier one.
                command = f"read {' '.join(self.variables)}"
                if self.has_a_folder:
                    command += f"; cd {unknown('WORKDIR')}"
                self.has_started = True
                return command, ""
            case "COPY" | "ADD" | "LABEL" | "USER" | "EXPOSE" | "VOLUME" | "MAINTAINER" | "SHELL" if "<<" not in rest:
                return f":{continuation}", ""
        return OUTSIDE_COMMAND + continuation, ""


def _shell_form(command: str) -> str:
    """Turns the command of a RUN, CMD or ENTRYPOINT, which may be a JSON list or have options, into shell text."""
    if not command.startswith('["'):
        return re.sub(r"^(--\S+\s+)+", "", command)
    try:
        return shlex.join(json.loads(command))
    except (ValueError, TypeError):
        if command.endswith("\\"):
            return OUTSIDE_COMMAND + " \\"
        return OUTSIDE_COMMAND
