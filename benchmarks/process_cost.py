"""Measures what a command costs in time and memory.

A process counts its parent's peak memory as its own. So the command is started by a new, small interpreter, which runs
this file and prints the cost.
"""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """The CPU time of the command and of the processes that it waited for."""
    peak_mib: float
    """The peak memory of the largest of those processes."""
    output: str
    status: int


def cost_of(command, expect=0):
    """Runs a command, and ends the benchmark unless its exit status is the expected one, or one of several."""
    words = list(map(str, command))
    cost = Cost(*json.loads(subprocess.check_output([sys.executable, "-I", "-S", __file__, *words])))
    if isinstance(expect, int):
        expect = [expect]
    if cost.status not in expect:
        sys.exit(f"{' '.join(words)} ended with status {cost.status}:\n{cost.output}")
    return cost


def _measured(command):
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    return Cost(
        seconds=time.perf_counter() - began,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_mib=usage.ru_maxrss / 1024,
        output=output,
        status=os.waitstatus_to_exitcode(status),
    )


if __name__ == "__main__":
    print(json.dumps(_measured(sys.argv[1:])))
