"""Expands a word as bash would. Any form of expansion that is not listed here gives an unknown value."""

import glob
import os
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import islice

from versus.base.limits import MOST_CASES
from versus.init.arithmetic import calculate
from versus.init.reading import UNKNOWN, on_host, unknown
from versus.init.shell.printing import printed_by
from versus.init.shell.syntax import PLACEHOLDER, Script, parts
from versus.init.shell.variables import BLANKS, ShellVariables

_PARAMETER = re.compile(
    r"(?P<name>\w+|[@*?])(?:\[(?P<index>[^\]]+)\])?(?:(?P<sign>:?[-=+?]|##?|%%?|//?|\^\^|,,)(?P<word>.*))?", re.DOTALL
)
_WHOLE_ARRAY = re.compile(r'"\$(?:\{(\w+)\[@\]\}|(@)|\{(@)\})"')
_SEVERAL_WORDS = re.compile(r"\$@|\$\{@|\$\{!?\w+\[@\]")
_CHANGES_A_NUMBER = re.compile(r"\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=")
_SILENCED = r"(?:\s*[12&]?>\s*(?:/dev/null|&[12]))*"
_PLAIN_COMMAND = re.compile(
    rf"\s*(?:cd [^;&|<>\n]+{_SILENCED}\s*(?:&&|;)\s*pwd(?: -P)?|[^;&|<>\n]+)(?:2>/dev/null)?\s*"
)
_PLAIN_BRACKET = re.compile(r"\[!?[\w.-]+\]")
_LONGEST_PATH = 4096


@dataclass
class _Field:
    """One argument of a command, after word splitting and before wildcards are matched against files."""

    text: str = ""
    pattern: str = ""
    """The argument as a wildcard pattern, with its quoted parts escaped so that they match only themselves."""
    has_quotes: bool = False

    def add(self, text: str, is_quoted: bool) -> None:
        self.text += text
        if is_quoted or UNKNOWN in text:
            self.pattern += glob.escape(text)
        else:
            self.pattern += text
        self.has_quotes |= is_quoted


def expand(words: list[str], variables: ShellVariables) -> list[str]:
    """Expands a command's words into its arguments: braces, variables, word splitting and wildcards."""
    arguments = []
    for written in words:
        for word in _without_braces(written):
            for field in _fields(word, variables):
                arguments += _files(field, variables)
    return arguments


def expand_whole(word: str, variables: ShellVariables) -> str:
    """Expands a word without splitting it or matching wildcards, as the shell does in an assignment."""
    return "".join(_part(part, variables) for part in parts(_at_home(word)))


def expand_pattern(word: str, variables: ShellVariables) -> str | None:
    """Expands a word into a pattern for `fnmatch`. Returns None if it is unknown, or bash would match differently."""
    field = _Field()
    for part in parts(_at_home(word)):
        field.add(_part(part, variables), _is_quoted(part))
    if not _is_a_plain_pattern(field):
        return None
    return field.pattern


def number_of(expression: str, variables: ShellVariables) -> int | None:
    """Evaluates an arithmetic expression, or returns None. If it assigns, all its variables become unknown."""
    text = "".join(_in_quotes(part, variables) for part in parts(expression, in_quotes=True))
    if _CHANGES_A_NUMBER.search(text):
        for name in re.findall(r"[A-Za-z_]\w*", text):
            variables.forget(name)
    return calculate(text, variables.text)


def inner_script(part: str) -> str | None:
    """Returns the commands inside a command or process substitution, or None for any other part of a word."""
    if part.startswith(("$(", "<(", ">(")) and not part.startswith("$(("):
        return part[2:-1]
    if part[0] == "`" and len(part) > 1:
        return re.sub(r"\\([`$\\])", r"\1", part[1:-1])
    return None


def _is_quoted(part: str) -> bool:
    return part != "\\\n" and (part[0] in "'\"\\" or part.startswith("$'"))


def _is_a_plain_pattern(field: _Field) -> bool:
    rest = re.sub(r"\[[*?\[]\]", "", _PLAIN_BRACKET.sub("", field.pattern))
    return UNKNOWN not in rest and not re.search(r"[\[\\]|[?*+@!]\(", rest)


def _at_home(word: str) -> str:
    if re.match(r"~(/|$)", word):
        return '"$HOME"' + word[1:]
    # Another user's home, as in `~name`, is unknown.
    if word.startswith("~"):
        return unknown("~") + word[1:]
    return word


def _masked(word: str, openings: str, mask: str) -> str:
    """Replaces each quotation or expansion that starts with one of `openings` by `mask`, to leave only bare syntax."""
    masked = ""
    for part in parts(word):
        if len(part) > 1 and part[0] in openings:
            masked += mask
        else:
            masked += part
    return masked


def _without_braces(word: str) -> list[str]:
    """Expands `{a,b}` or `{1..4}` in a word. A word with several pairs of braces becomes unknown."""
    pieces = list(parts(word))
    bare = _masked(word, "'\"\\$`", "_")
    if not re.search(r"\{.*(,|\.\.).*\}", bare, re.DOTALL):
        return [word]
    if pieces.count("{") == pieces.count("}") == 1:
        start, end = pieces.index("{"), pieces.index("}")
        before, inside, after = "".join(pieces[:start]), "".join(pieces[start + 1 : end]), "".join(pieces[end + 1 :])
        ends = re.fullmatch(r"(0|[1-9][0-9]{0,3})\.\.([1-9][0-9]{0,3})", inside)
        if ends and int(ends[1]) <= int(ends[2]):
            return [f"{before}{number}{after}" for number in range(int(ends[1]), int(ends[2]) + 1)]
        if "," in inside and re.fullmatch(r"[\w/.,:=+-]*", inside):
            return [before + item + after for item in inside.split(",")]
    return [unknown(word)]


def _fields(word: str, variables: ShellVariables) -> list[_Field]:
    """Expands the variables and substitutions in a word, and splits it wherever an unquoted value has blanks."""
    if array := _WHOLE_ARRAY.fullmatch(word):
        items = variables.get(array[array.lastindex or 0])
        if items is not None:
            return [_Field(item, glob.escape(item)) for item in items]
    if re.fullmatch(r'"\$\{!\w+\[@\]\}"', word):
        word = word[1:-1]
    fields = [_Field()]
    for part in parts(_at_home(word)):
        if part[0] == '"' and _SEVERAL_WORDS.search(part):
            fields[-1].add(unknown(part.strip('"')), is_quoted=True)
        elif part[0] in "$`" and len(part) > 1 and not _is_quoted(part):
            first, *others = _split(part, variables)
            fields[-1].add(first, is_quoted=False)
            for text in others:
                fields.append(_Field())
                fields[-1].add(text, is_quoted=False)
        else:
            fields[-1].add(_part(part, variables), _is_quoted(part))
    return [field for field in fields if field.text or field.has_quotes]


def _split(part: str, variables: ShellVariables) -> list[str]:
    """Expands an unquoted variable or substitution, and splits its value at the separators in IFS."""
    value = _part(part, variables)
    separators = variables.separators
    if UNKNOWN in separators:
        return [unknown(part)]
    pieces = [value]
    if separators:
        pieces = re.split(f"[{re.escape(separators)}]", value)
    makes_empty_fields = bool(separators.strip(BLANKS)) and len(pieces) > 1 and "" in pieces
    has_inner_quotes = part.startswith("${") and re.search(r"""['"\\]""", part) and re.search(r"[\s*?]", value)
    if makes_empty_fields or has_inner_quotes:
        return [unknown(part)]
    return pieces


def _files(field: _Field, variables: ShellVariables) -> list[str]:
    """Matches an argument's wildcards against files. With no match it is unknown, as the files may lie elsewhere."""
    is_a_pattern = field.pattern != glob.escape(field.text) and (re.search(r"[*?]|\[.+\]", field.text))
    if not is_a_pattern or field.text.startswith("-"):
        return [field.text]
    folder, pattern = on_host(variables.text("PWD"), variables.mounts), on_host(field.pattern, variables.mounts)
    is_changed = any(fnmatchcase(name, os.path.basename(pattern)) for name in variables.moved_files)
    if UNKNOWN in folder or is_changed or not _is_a_plain_pattern(field):
        return [field.text + UNKNOWN]
    return sorted(islice(glob.iglob(pattern, root_dir=folder), MOST_CASES + 1)) or [field.text + UNKNOWN]


def _part(part: str, variables: ShellVariables) -> str:
    """Expands one part of a word: a quotation, an escape, a variable, a substitution or plain text."""
    if len(part) == 1:
        return part
    if part[0] == "'":
        return part[1:-1]
    if part[0] == '"':
        return "".join(_in_quotes(inner, variables) for inner in parts(part[1:-1], in_quotes=True))
    if part[0] == "\\":
        # A backslash at the end of a line only joins it to the next.
        return part[1:].removesuffix("\n")
    if part[0] != "$" and inner_script(part) is None and not PLACEHOLDER.fullmatch(part):
        return part
    value = _expansion(part, variables)
    if value is None:
        return unknown(part)
    return value


def _expansion(part: str, variables: ShellVariables) -> str | None:
    """Returns the value of a `$` expansion, a substitution or a README's placeholder, or None if it is unknown."""
    if part.startswith("$'"):
        text = part[2:-1].replace("\\n", "\n").replace("\\t", "\t")
        if "\\" in text:
            return None
        return text
    if part.startswith("$(("):
        return _number_text(number_of(part[3:-2], variables))
    script = inner_script(part)
    if script is not None:
        is_a_process_substitution = part[0] in "<>"
        if is_a_process_substitution:
            return None
        return _output_of(script, variables.copy())
    if part.startswith("${"):
        return _parameter(part[2:-1], variables)
    if part[0] == "$":
        return _parameter(part[1:], variables)
    return variables.given.get(part[1:-1])


def _number_text(number: int | None) -> str | None:
    if number is None:
        return None
    return str(number)


def _in_quotes(part: str, variables: ShellVariables) -> str:
    """Expands one part of a text that stands between double quotes."""
    if part == "\\\n":
        return ""
    if part[0] == "\\" and len(part) > 1:
        if part[1] in '$`"\\':
            return part[1]
        return part
    # Between double quotes, these keep their meaning inside some expansions, and lose it inside others.
    if part.startswith("${") and re.search(r"['\\~]", part):
        return unknown(part)
    return _part(part, variables)


def _output_of(script: str, variables: ShellVariables) -> str | None:
    """Predicts the output of a simple command such as `dirname`, `pwd` or `seq`. Returns None for any other."""
    outline = _masked(script, "'\"$`", "x")
    written = [word.text for word in Script(script).words]
    if not written or written[0] in variables.functions or not _PLAIN_COMMAND.fullmatch(outline):
        return None
    words, folder = [word for word in expand(written, variables) if word != "--"], variables.text("PWD")
    if any(UNKNOWN in word for word in words):
        return None
    return printed_by(words, folder, variables)


def _parameter(inside: str, variables: ShellVariables) -> str | None:
    """Evaluates `${inside}`, or returns None if it is unknown. A variable that was never set takes its default."""
    if match := re.fullmatch(r"([#!])(\w+)\[[@*]\]|(#)", inside):
        items = variables.get(match[2] or "@")
        if items is None or UNKNOWN in "".join(items):
            return None
        if match[1] == "!":
            return " ".join(map(str, range(len(items))))
        return str(len(items))
    match = _PARAMETER.fullmatch(inside)
    if not match:
        return None
    name, index, sign = match["name"].replace("*", "@"), match["index"], match["sign"] or ""
    items = variables.get(name)
    if name == "@" or index in ("@", "*"):
        is_plain = not sign and variables.separators.startswith(" ")
        if not is_plain or items is None:
            return None
        return " ".join(items)
    if items is not None:
        position = number_of(index or "0", variables)
        if position is None or position < 0 or (position and UNKNOWN in "".join(items)):
            return None
        items = items[position : position + 1]
    value = None
    if items is not None:
        value = "".join(items)
    if not sign or sign[-1] == "?":
        return value
    # With a colon, an empty value counts as not set.
    is_set = bool(value) if sign.startswith(":") else bool(items)
    if sign[-1] in "-=":
        if is_set:
            return value
        return _default(match, items is None, variables)
    if value is None or UNKNOWN in value or len(value) > _LONGEST_PATH:
        return None
    if sign[-1] == "+":
        if is_set:
            return expand_whole(match["word"], variables)
        return ""
    return _edited(value, sign, match["word"], variables)


def _default(parameter: re.Match[str], was_never_set: bool, variables: ShellVariables) -> str | None:
    """Evaluates the default of `${name:-word}` or `${name:=word}`. The second form also assigns it."""
    name, word = parameter["name"], expand_whole(parameter["word"], variables)
    # `${1:-}` is how a script takes an argument that it then insists on.
    if was_never_set and name.isdigit() and not word:
        return None
    if parameter["sign"].endswith("="):
        if parameter["index"]:
            variables.forget(name)
        else:
            variables.set(name, [word])
    return word


def _edited(value: str, sign: str, word: str, variables: ShellVariables) -> str | None:
    """Applies an operator such as `${name^^}`, `${name/old/new}` or `${name%pattern}` to a variable's value."""
    if sign in ("^^", ",,"):
        if word or not value.isascii():
            return None
        if sign == "^^":
            return value.upper()
        return value.lower()
    if sign[0] == "/":
        written_old, _, written_new = word.partition("/")
        old, new = expand_whole(written_old, variables), expand_whole(written_new, variables)
        if not old or re.search(rf"[*?\[#%&\\{UNKNOWN}]", old + new) or re.search(r"""['"\\{(]""", written_old):
            return None
        if sign == "//":
            return value.replace(old, new)
        return value.replace(old, new, 1)
    pattern = expand_pattern(word, variables)
    if pattern is None:
        return None
    cuts = range(len(value) + 1)
    if sign[0] == "#":
        rests = [value[cut:] for cut in cuts if fnmatchcase(value[:cut], pattern)]
    else:
        rests = [value[:cut] for cut in cuts if fnmatchcase(value[cut:], pattern)]
    # A single sign cuts the shortest match, and a double one the longest.
    if len(sign) == 1:
        return max(rests, key=len, default=value)
    return min(rests, key=len, default=value)
