"""Works out which program an expanded shell command really starts, and where, looking through `sudo` or `docker`."""

import re
from dataclasses import dataclass, replace

from versus.init.reading import UNKNOWN, Call, is_flag, joined, outside, shown, unknown

_TRTEXEC = re.compile(r"(?!-)(.*[/\\])?(trtexec|tensorrt_rtx)(\.exe)?", re.IGNORECASE)
_UNKNOWN_TRTEXEC = re.compile(rf"(?!-|.*--).*{UNKNOWN}[^/]*trt_?exec[^/]*", re.IGNORECASE)
_UNKNOWN_PYTHON = re.compile(r"\W*(python\w*|sys\.executable)\W*", re.IGNORECASE)
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_WRAPPERS = {
    "env": r"",
    "nohup": r"",
    "sudo": r"-E",
    "time": r"-[pv]",
    "nice": r"-n|-?[0-9]+",
    "timeout": r"-[ks]|--[\w-]+(=.*)?|[0-9.]+[smhd]?|(SIG)?(KILL|TERM|INT)",
    "stdbuf": r"-[ioe][L0]",
    "taskset": r"-c|[0-9][0-9a-fx,-]*",
    "numactl": r"--[\w-]+=.*",
    "srun": r"--(gres|gpus|partition|time|mem|cpus-per-task|account)=.*|-[nN]1",
}
"""The programs that only run the command which follows them, each with a pattern of the options that it may have."""
_CONTAINERS = ("docker", "nvidia-docker", "podman", "apptainer", "singularity")
_CONTAINER_SWITCH = re.compile(r"-[it]+|--(rm|interactive|tty|init|privileged|nv|read-only)")
_CONTAINER_OPTION = re.compile(
    r"-[vwepuB]|--(volume|bind|workdir|pwd|env|gpus|runtime|name|user|ipc|net|network|shm-size|ulimit|device|publish)"
)
_PREPARES_FILES = re.compile(r"mkdir|cp|mv|rm|ln|touch|chmod|tar|unzip|wget|pip3?|apt|apt-get")


@dataclass
class ProgramCall:
    """A program and its arguments, after wrappers such as `timeout` or `docker run` were removed from the command."""

    words: list[str]
    place: Call
    """The program's working folder, environment, mounts and doubts, held in a `Call` that has no arguments."""


def program_name(word: str) -> str:
    """Returns a program's name without its folder. An unknown variable such as `$PYTHON` is taken for python."""
    name = word.rpartition("/")[2]
    if name.startswith(UNKNOWN) and _UNKNOWN_PYTHON.fullmatch(shown(name)):
        return "python"
    return name


def is_trtexec(words: list[str]) -> bool:
    """Whether a command runs trtexec. An unknown program counts if its variable is named so, or it has --saveEngine."""
    if _TRTEXEC.fullmatch(words[0]) or _UNKNOWN_TRTEXEC.fullmatch(words[0]):
        return True
    saves_an_engine = any(word.startswith("--saveEngine=") for word in words)
    return saves_an_engine and words[0].startswith(UNKNOWN) and is_flag(words[1])


def is_a_step(words: list[str]) -> bool:
    """Whether a command only prepares files, as `mkdir` does, so that its failure is that of the script.

    Any other program may be a test whose answer decides whether an engine is built.
    """
    return bool(_PREPARES_FILES.fullmatch(program_name(words[0])))


def continues_a_call(words: list[str]) -> bool:
    """Whether the command after a trtexec call is really more of its arguments, cut off by a missing backslash."""
    if re.match(r"--?[A-Za-z]|\S+:[0-9]+(x[0-9]+|,|$)", words[0]):
        return True
    are_flags = bool(words[1:]) and all(is_flag(word) and not word.startswith("--onnx") for word in words[1:])
    return UNKNOWN in words[0] and are_flags and not is_trtexec(words)


def text_for_a_shell(words: list[str]) -> str | None:
    """Returns the script of a `bash -c` or `sh -c` command, or None for any other command."""
    if program_name(words[0]) in ("sh", "bash") and words[2:] and re.fullmatch(r"-[elux]*c", words[1]):
        return words[2]
    return None


def unwrapped(words: list[str], place: Call) -> ProgramCall:
    """Finds the program that a command really runs, as with `timeout 60 trtexec` or `docker run image trtexec`."""
    launch = ProgramCall(words, replace(place, environment=dict(place.environment)))
    while len(launch.words) > 1:
        name = program_name(launch.words[0])
        if name in _WRAPPERS:
            rest = _after_wrapper(name, launch.words[1:], launch.place)
        elif name in _CONTAINERS and launch.words[1] in ("run", "exec"):
            rest = _after_container(name, launch.words[2:], launch.place)
        else:
            break
        if not rest:
            break
        launch.words = rest
    return launch


def _after_wrapper(name: str, words: list[str], place: Call) -> list[str]:
    """Skips the options of a wrapper such as `env`, and returns the command after them. Updates `place` to match."""
    if name == "sudo":
        if words[0] != "-E":
            place.environment = {}
        # The loader drops LD_PRELOAD even where -E keeps the rest.
        place.environment.pop("LD_PRELOAD", None)
    for position, word in enumerate(words):
        if name in ("env", "sudo") and (variable := _VARIABLE.fullmatch(word)):
            place.environment[variable[1]] = variable[2]
        elif not re.fullmatch(_WRAPPERS[name], word):
            return words[position:]
    return []


def _after_container(name: str, words: list[str], place: Call) -> list[str]:
    """Returns the command that a container runs, and gives `place` the container's folder, environment and mounts."""
    host_folder, host_environment = place.folder, place.environment
    shares_the_host = name in ("apptainer", "singularity")
    place.environment = {}
    if shares_the_host:
        place.environment.update(host_environment)
    folder, pending = None, words[::-1]
    while pending and pending[-1].startswith(("-", UNKNOWN)) and not _is_the_image(pending):
        option, has_value, value = pending.pop().partition("=")
        if _CONTAINER_SWITCH.fullmatch(option):
            continue
        if not _CONTAINER_OPTION.fullmatch(option):
            place.doubts += (outside(place.lines[0], f"`{shown(option)}` for {name}"),)
            starts = [position for position in range(len(words)) if is_trtexec([words[position]])]
            if not starts:
                return []
            return words[starts[-1] :]
        if not has_value and pending:
            value = pending.pop()
        if option in ("-v", "--volume", "-B", "--bind") and ":" in value:
            host, inside = value.split(":")[:2]
            place.mounts = place.mounts | {inside: joined(host_folder, host)}
        elif option in ("-w", "--workdir", "--pwd"):
            folder = value
        elif option in ("-e", "--env") and (variable := _VARIABLE.fullmatch(value)):
            place.environment[variable[1]] = variable[2]
        elif option in ("-e", "--env") and value in host_environment:
            place.environment[value] = host_environment[value]
    if folder:
        place.folder = folder
    elif not shares_the_host and host_folder not in place.mounts.values():
        place.folder = unknown("the image's working folder")
    return pending[::-1][1:]


def _is_the_image(pending: list[str]) -> bool:
    """Whether the next word must be the container's image, because trtexec or a shell follows it at once."""
    if pending[-1].startswith("-") or len(pending) < 2:
        return False
    return is_trtexec([pending[-2]]) or program_name(pending[-2]) in ("sh", "bash")
