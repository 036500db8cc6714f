"""Runs `versus init --record`, and reads what it wrote."""

import subprocess
import sys
import textwrap
from pathlib import Path

from tests.support.command_line import LIMIT_SECONDS
from versus.config.read.review_document import tomllib

RECORD = [sys.executable, "-m", "versus", "init", "--record"]


def record(*command, expect=0, **options):
    """The finished process, having exited with the expected status and shown no traceback of ours."""
    done = subprocess.run(
        [*RECORD, "--", *map(str, command)], capture_output=True, text=True, timeout=LIMIT_SECONDS, **options
    )
    assert done.returncode == expect, done.stderr
    assert "versus has a bug" not in done.stderr
    return done


def tables(path="review.toml"):
    return tomllib.loads(Path(path).read_text())["model"]


def script(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    path.chmod(0o755)
    return path.absolute()
