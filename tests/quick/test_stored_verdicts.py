"""A run folder has one verdict, whichever command opens it."""

import pytest

import versus
from tests.support.beside_healthy import CANNOT_PARSE, NEW, OLD
from tests.support.command_line import in_process, report
from tests.support.fake_runtime import Behaviour, World, by_side, faked, measure


@pytest.mark.parametrize("out", [[], ["--out", "other"]])
@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["--margin", "5%"], 1, "from 25% to 5%"),
        (["--gate", "host-memory"], 1, "the verdict went by build time"),
        (["--tolerance", "0.1%"], 1, "to 0.1%"),
        (["--strict"], 3, "from off to on"),
    ],
)
def test_a_folder_has_one_verdict(flags, status, said, out, capsys):
    behaviours = {(NEW, "net"): Behaviour({"build_seconds": 1.2, "peak_host_bytes": 2}, scale=1.005)}
    behaviours |= {(OLD, "never"): CANNOT_PARSE, (NEW, "never"): CANNOT_PARSE}
    measure(by_side(behaviours), ["net", "never"], infer=True, out="run")
    folder = out[-1] if out else "run"
    assert [in_process("report", "run"), in_process("report", "run", *flags, *out)] == [0, status]
    with faked(by_side(behaviours)):
        assert [in_process("report", folder), in_process("resume", folder), in_process("ticket", folder)] == [
            status,
            status,
            0,
        ]
    assert versus.load_run(folder).report() == report(folder)
    assert any("changed afterwards" in text and said in text for text in report(folder)["caveats"])
    assert not report(folder)["partial"]


def test_a_shard_has_one_verdict_too():
    measure(World(), ["a", "b"], shard="1/2", out="run")
    with faked(World()):
        assert [
            in_process("report", "run"),
            in_process("resume", "run"),
            in_process("report", "run", "--out", "all"),
        ] == [0, 0, 3]
    assert [versus.load_run(name).verdict for name in ("run", "all")] == ["go", "inconclusive"]
