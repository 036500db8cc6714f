"""Compiles small programs and libraries from C source."""

import shutil
import subprocess

from tests.conftest import need


def compile_program(name, source, *flags):
    """Writes the program `name`, and returns that name."""
    need(shutil.which("cc"), "needs a C compiler")
    subprocess.run(["cc", "-xc", "-", "-o", name, *flags], input=source, text=True, check=True)
    return name


def compile_library(name, source):
    """Writes the shared library `name`, and returns that name."""
    return compile_program(name, source, "-shared", "-fPIC")
