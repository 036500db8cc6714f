"""The values of --timing-cache, and how `versus init` carries a script's cache over."""

from pathlib import Path

import pytest

from tests.support.command_line import in_process
from tests.support.scripted_models import scripted
from versus.base.errors import InputError
from versus.config.options import OPTIONS
from versus.config.read.options import read_value


@pytest.mark.parametrize(
    ("typed", "caches"),
    [
        ("Cold, WARM", [False, True]),
        ("shared,cold,shared", ["shared", False]),
        ("cold,/a,b/team.cache", [False, "/a,b/team.cache"]),
        (["/caches/warm", "cold"], ["/caches/warm", False]),
    ],
)
def test_a_value_is_read_and_written_back(typed, caches):
    assert read_value("timing_cache", typed) == {"warm_cache": caches}
    assert read_value("timing_cache", OPTIONS["timing_cache"].flag_texts(caches)) == {"warm_cache": caches}


@pytest.mark.parametrize(
    ("typed", "message"), [("shard", "did you mean"), ("", "cannot be ''"), ("warm,shared", "separate runs")]
)
def test_a_wrong_value_is_refused(typed, message):
    with pytest.raises(InputError, match=message):
        read_value("timing_cache", typed)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "there is no timing cache"), (b"", "is empty"), (b"TRT-8601-EntropyCalibration2\n", "not a timing cache")],
)
def test_a_file_that_cannot_be_a_cache_is_refused_before_anything_is_built(content, message, capsys):
    if content is not None:
        Path("team.cache").write_bytes(content)
    assert (
        in_process("compare", "8.5", "8.6", "-m", scripted(Path("m.onnx")), "--timing-cache=team.cache", "--dry-run")
        == 2
    )
    assert message in " ".join(capsys.readouterr().err.split())


def test_a_variation_cannot_name_another_cache(capsys):
    assert in_process("compare", "8.6", "--vs", "timing-cache=shared", "-m", scripted(Path("m.onnx")), "--dry-run") == 2
    assert "--timing-cache shared, and --vs timing-cache=cold" in " ".join(capsys.readouterr().err.split())


def test_init_carries_each_cache_over_as_what_it_is():
    Path("kept.cache").write_bytes(b"\0timings")
    Path("empty.cache").touch()
    files = ["kept.cache", "suite.cache", "./suite.cache", "alone.cache", "empty.cache", "$CACHE", "$CACHE"]
    lines = []
    for number, file in enumerate(files):
        lines.append(f"trtexec --onnx={scripted(Path(f'm{number}.onnx'))} --timingCacheFile={file}\n")
    Path("build.sh").write_text("".join(lines))
    assert in_process("init", "build.sh", "--out", "review.toml") == 0
    review = Path("review.toml").read_text()
    carried = [line.split('"')[1] for line in review.splitlines() if line.startswith("timing_cache")]
    assert carried == ["kept.cache", "shared", "shared", "warm", "warm", "shared", "shared"]
    assert "several shared timing caches" in review
