"""Recognizes and parses DeepStream's configuration files, which are GLib key files or YAML."""

import configparser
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
_NAMES_A_MODEL = re.compile(r"(?m)^[ \t]*((onnx|uff|model|model-engine)-file|tlt-encoded-model)[ \t]*[=:]")
_NUMBER = r"[+-]?[0-9]{1,9}"


@dataclass
class KeyGroup:
    """One group of a configuration file, such as `[property]`. A value that DeepStream refuses raises when read."""

    file: Path
    values: dict[str, str]

    def _text(self, key: str) -> str:
        # GLib reads a number up to the first space, so a comment may follow it.
        return re.sub(r"\s+#.*", "", self.values.get(key, ""))

    def refusal(self, key: str, expected: str) -> InputError:
        return InputError(f"{self.file}: {key} is {self.values[key]!r}\n  write {expected}")

    def number(self, key: str, default: int, allowed: range | None = None) -> int:
        if key not in self.values:
            return default
        if not re.fullmatch(_NUMBER, self._text(key)):
            raise self.refusal(key, "a whole number")
        number = int(self._text(key))
        if allowed and number not in allowed:
            raise self.refusal(key, f"a number from {allowed[0]} to {allowed[-1]}")
        return number

    def is_on(self, key: str) -> bool:
        word = self._text(key).lower()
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
        return self.file.resolve().parent / self.values[key]

    def entry(self, key: str) -> str:
        return f"{key}={self._text(key)}"


def is_configuration(path: Path, text: str) -> bool:
    """Whether a file configures nvinfer, or an application that uses it. A script that writes such a file does not."""
    if path.suffix.lower() not in _SUFFIXES and not _STARTS_WITH_A_GROUP.match(text):
        return False
    text = text.removeprefix("\ufeff").replace("\r", "\n")
    # Other elements of DeepStream also have a group called `property`.
    is_for_nvinfer = re.search(_GROUP.format("property"), text) and _NAMES_A_MODEL.search(text)
    return bool(is_for_nvinfer or re.search(_GROUP.format(INFERENCE_GROUP), text))


def read_groups(path: Path) -> dict[str, KeyGroup]:
    """Parses a configuration file. As in DeepStream, the last of two values for a key counts."""
    try:
        text = read_text(path)
        if path.suffix.lower() in _YAML_SUFFIXES:
            groups = _yaml_groups(text)
        else:
            groups = _key_file_groups(text, path.name)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}\n  check its name and permissions") from None
    except (configparser.Error, yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is no configuration that DeepStream reads: {cause}\n  mend that line") from None
    return {name: KeyGroup(path, values) for name, values in groups.items()}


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
    # This loader makes nothing but texts, lists and mappings.
    document = yaml.load(text, Loader=yaml.BaseLoader)
    if not isinstance(document, dict):
        return {}
    groups: dict[str, dict[str, str]] = {}
    for name, mapping in document.items():
        if not isinstance(mapping, dict):
            continue
        groups[name] = {}
        for key, value in mapping.items():
            if isinstance(value, list) and all(isinstance(item, str) for item in value):
                value = ";".join(value)
            if not isinstance(value, str):
                value = "{…}"
            groups[name][key] = value
    return groups
