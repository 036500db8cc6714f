"""The one line that says why a build failed is its cause, and not merely the first error of its log."""

from versus.measure.status import error_of
from versus.measure.wire import Reply
from versus.worker.logs import Log

NO_IMPLEMENTATION = "10: Could not find any implementation for node conv."
NOT_REGISTERED = "Could not register plugin creator -  ::Frobnicate version 1"


def skipped(number, reason="Assertion vol == 1 failed."):
    return f"Error Code: 9: Skipping tactic 0x{number:016x} due to exception {reason}"


def cause_of(*errors, last_line="", end="refused", **more):
    log = Log(10_000)
    log.feed("".join(f"[TRT] [E] {error}\n" for error in errors).encode() + last_line.encode())
    return error_of(Reply(end=end, stages=["start", "build"], **log.result(), **more))


def test_errors_that_the_builder_survives_do_not_hide_the_one_that_ended_it():
    fatal = "4: Int8 precision has been set for a layer, but int8 is not configured in the builder"
    assert cause_of(NOT_REGISTERED, *map(skipped, range(500)), fatal, "Assertion engine != nullptr failed.") == fatal


def test_a_node_with_no_tactic_left_is_named_with_why_the_last_one_was_skipped():
    cause = cause_of(*map(skipped, range(500)), skipped(500, "no such kernel"), NO_IMPLEMENTATION)
    assert cause == f"{NO_IMPLEMENTATION} The last tactic was skipped due to exception no such kernel"
    assert cause_of(NOT_REGISTERED, NO_IMPLEMENTATION) == NO_IMPLEMENTATION


def test_an_error_that_the_builder_survives_is_shown_if_there_is_no_other():
    assert cause_of(skipped(1), skipped(2)) == skipped(2)


def test_a_crash_is_explained_by_its_last_words_and_not_by_an_error_that_it_survived():
    cause = cause_of(NOT_REGISTERED, last_line="free(): invalid pointer", end="crash", signal="SIGABRT")
    assert cause == "killed by SIGABRT: free(): invalid pointer"


def test_a_build_that_asks_for_a_missing_gpu_says_so():
    """These are the errors of TensorRT-RTX 1.4 for a quantized MatMul, on a machine with no GPU."""
    cause = cause_of(
        "IBuilder::buildSerializedNetwork: Error Code 1: Cuda Runtime (In generateForCurrent at /_src/a.cpp:187)",
        "[checkMacros.cpp::catchCudaError::229] Error Code 1: Cuda Runtime (In catchCudaError at /_src/b.cpp:229)",
    )
    assert cause == "Error Code 1: Cuda Runtime, when the builder asked for the machine's GPU: this build needs one"
