"""Recognizes and parses DeepStream's configuration files, which are GLib key files or YAML."""

import configparser
import os
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from versus.base.errors import InputError
from versus.config.read.lists import read_text

_YAML_SUFFIXES = (".yml", ".yaml")
_SUFFIXES = (".txt", ".ini", ".cfg", ".conf", ".config", *_YAML_SUFFIXES)
_STARTS_WITH_A_GROUP = re.compile(r"(\s*#.*\n)*\s*\[[\w-]+\][ \t]*[\r\n]")
_GROUP = r"(?m)^[ \t]*(\[({0})\]|({0})[ \t]*:)"
INFERENCE_GROUP = r"primary-gie|secondary-gie-?\d*|audio-classifier"
"""Matches the names of the groups in which an application's configuration names its nvinfer files."""
_NAMES_A_MODEL = re.compile(r"(?im)^[^\S\n]*((onnx|uff|model|model-engine)-file|tlt-encoded-model)[ \t]*[=:]")
_DECIMAL = r"[+-]?[0-9]{1,9}"
_BASE_OF_YAML_NUMBER = {r"[+-]?0[0-7]{0,9}": 8, r"[+-]?0[xX][0-9a-fA-F]{1,7}": 16, r"[+-]?[1-9][0-9]{0,8}": 10}
"""yaml-cpp reads a number as C does, so `010` is 8."""
_NO_PART_OF_A_PATH = re.compile(r"""\s(#|;|//)|^["'“]|;$|\\""")
"""Matches a comment, a quote, a closing semicolon or a backslash, which DeepStream takes for a part of the name."""


@dataclass
class KeyGroup:
    """One group of a configuration file, such as `[property]`. A value that DeepStream refuses raises when read."""

    file: Path
    values: dict[str, str]
    is_yaml: bool = False

    def _text(self, key: str) -> str:
        return re.sub(r"\s+#.*", "", self.values.get(key, ""))

    def refusal(self, key: str, expected: str) -> InputError:
        return InputError(f"{self.file}: {key} is {self.values[key]!r}\n  write {expected}")

    def number(self, key: str, default: int, allowed: range | None = None) -> int:
        if key not in self.values:
            return default
        number = self._as_number(self.values[key])
        if number is None:
            raise self.refusal(key, "a whole number")
        if allowed and number not in allowed:
            raise self.refusal(key, f"a number from {allowed[0]} to {allowed[-1]}")
        return number

    def _as_number(self, text: str) -> int | None:
        if self.is_yaml:
            for pattern, base in _BASE_OF_YAML_NUMBER.items():
                if re.fullmatch(pattern, text):
                    return int(text, base)
        elif re.fullmatch(_DECIMAL, _first_word(text)):
            return int(_first_word(text))
        return None

    def is_on(self, key: str) -> bool:
        word = _first_word(self.values.get(key, "")).lower()
        if key in self.values and word not in ("0", "1", "false", "true"):
            raise self.refusal(key, "0 or 1")
        return word in ("1", "true")

    def items(self, key: str) -> list[str]:
        """The items of a list, which semicolons separate."""
        return [item.strip() for item in self._text(key).split(";") if item.strip()]

    def path(self, key: str) -> Path | None:
        """The file that a key names. A relative path starts at the configuration file, with links followed."""
        if not self.values.get(key):
            return None
        path = self.file.resolve().parent / self.values[key]
        if _NO_PART_OF_A_PATH.search(self.values[key]) and not os.path.exists(path):
            raise self.refusal(key, "only the path, with / between folders; DeepStream takes all that for its name")
        return path

    def entry(self, key: str) -> str:
        return f"{key}={self._text(key)}"


def _first_word(text: str) -> str:
    """GLib reads a number up to the first blank, so any remark may follow it."""
    return re.split(r"\s", text)[0]


def is_configuration(path: Path, text: str) -> bool:
    """Whether a file configures nvinfer, or an application that uses it. A script that writes such a file does not."""
    if path.suffix.lower() not in _SUFFIXES and not _STARTS_WITH_A_GROUP.match(text):
        return False
    text = text.removeprefix("\ufeff").replace("\r", "\n")
    # Other elements of DeepStream also have a group called `property`.
    is_for_nvinfer = re.search(_GROUP.format(" *property *"), text, re.IGNORECASE) and _NAMES_A_MODEL.search(text)
    return bool(is_for_nvinfer or re.search(_GROUP.format(INFERENCE_GROUP), text))


def read_groups(path: Path) -> dict[str, KeyGroup]:
    """Parses a configuration file. As in DeepStream, the last of two values for a key counts."""
    is_yaml = path.suffix.lower() in _YAML_SUFFIXES
    try:
        text = read_text(path)
        if is_yaml:
            groups = _yaml_groups(text)
        else:
            groups = _key_file_groups(text, path.name)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}\n  check its name and permissions") from None
    except (configparser.Error, yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is no configuration that DeepStream reads: {cause}\n  mend that line") from None
    return {name: KeyGroup(path, values, is_yaml) for name, values in groups.items()}


class _KeyFile(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        """Keeps a key's case, since DeepStream ignores a key that is spelt in another."""
        return optionstr


def _key_file_groups(text: str, name: str) -> dict[str, dict[str, str]]:
    parser = _KeyFile(delimiters=("=",), strict=False, default_section="")
    # An indented line is a key of its own in a key file, and not the rest of the value above it.
    parser.read_file((line.strip() for line in text.split("\n")), name)
    return {group: dict(parser[group]) for group in parser.sections()}


def _yaml_groups(text: str) -> dict[str, dict[str, str]]:
    """Reads YAML as DeepStream does with yaml-cpp: only the first document, and the first of two groups of one name."""
    # PyYAML refuses a tab between words, which YAML and yaml-cpp allow.
    text = re.sub(r"(?<=\S)[ \t]+", lambda blanks: blanks[0].replace("\t", " "), text)
    document = next(yaml.compose_all(text, Loader=yaml.BaseLoader), None)
    if not isinstance(document, yaml.MappingNode):
        return {}
    groups: dict[str, dict[str, str]] = {}
    for name, group in document.value:
        if isinstance(group, yaml.MappingNode):
            groups.setdefault(_yaml_text(name), {_yaml_text(key): _yaml_text(value) for key, value in group.value})
    return groups


def _yaml_text(node: yaml.Node) -> str:
    """A value of YAML as a key file would have it."""
    if isinstance(node, yaml.ScalarNode):
        return str(node.value)
    if isinstance(node, yaml.SequenceNode) and all(isinstance(item, yaml.ScalarNode) for item in node.value):
        return ";".join(item.value for item in node.value)
    return "{…}"
