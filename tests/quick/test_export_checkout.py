"""An export that is committed, and checked out as git on Windows does it."""

import shutil
import subprocess

from tests.support.exports import contents, exported
from tests.support.fake_runtime import World
from tests.support.reviews import compared, written


def git(*arguments):
    subprocess.run(["git", "-c", "core.autocrlf=true", *arguments], check=True, capture_output=True)


def test_a_checkout_that_changes_the_ends_of_lines_leaves_an_export_as_it_is():
    assert compared(World(), "8.6", "10.8", written('[[model]]\npath = "a.onnx"\n')) == 0
    assert exported(out="up") == 0
    as_exported = contents("up")
    git("init")
    git("add", "up")
    shutil.rmtree("up")
    git("checkout-index", "--all")
    assert contents("up") == as_exported
