import pytest

from tests.support.made_up_runs import planned
from tests.support.scripted_models import EXTERNAL
from versus.plan.pairing import builds_of
from versus.report.trtexec import trtexec_line


@pytest.mark.parametrize(
    ("release", "infer", "flags"),
    [
        ("7.2", False, "--explicitBatch --workspace=4096 --avgTiming=1 --buildOnly"),
        (
            "8.5",
            False,
            "--memPoolSize=workspace:4096 --preview=+disableExternalTacticSourcesForCore0805 --avgTiming=1 --buildOnly",
        ),
        ("10.8", False, "--memPoolSize=workspace:4096 --builderOptimizationLevel=0 --avgTiming=1 --skipInference"),
        (
            "11.4",
            True,
            "--memPoolSize=workspace:4096 --builderOptimizationLevel=0 --avgTiming=1 --noCudaGraph "
            "--noSpinWait --includeDataTransfers --dumpProfile",
        ),
    ],
)
def test_trtexec_lines_are_in_each_releases_own_flags(release, infer, flags):
    run = planned([release, "8.6"], opt_level=["0"], preview=[EXTERNAL])
    build, offers = builds_of(run.slots[0].pairings)[0], run.environment(release).capabilities
    assert trtexec_line(build, run.models[0], offers, "a.onnx", [], infer) == f"trtexec --onnx=a.onnx {flags} --verbose"
