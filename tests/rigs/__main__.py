"""Runs a command beside two Docker engines, a registry, an sshd and a Slurm: `python -m tests.rigs pytest`.

It needs root, and the packages that .ci/run installs. Everything it starts ends with the command.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.rigs import images, services

signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
with ExitStack() as stack:
    # Directly under /tmp, since the path of a socket must be short.
    folder = Path(
        stack.enter_context(tempfile.TemporaryDirectory(prefix="rig-", dir="/tmp", ignore_cleanup_errors=True))
    )
    registry_port, ssh_port = services.free_port(), services.free_port()
    rig = {
        "docker": f"unix://{folder}/one/sock",
        "second": f"unix://{folder}/two/sock",
        "ssh": f"ssh://root@127.0.0.1:{ssh_port}",
        "path": f"{folder}/ssh/bin",
        "registry": f"127.0.0.1:{registry_port}",
        "base": images.BASE,
        "slurm": f"{folder}/slurm/slurm.conf",
    }
    stack.enter_context(services.docker_engine(folder / "one"))
    stack.enter_context(services.docker_engine(folder / "two"))
    stack.enter_context(services.registry(folder / "registry", registry_port))
    stack.enter_context(services.sshd(folder / "ssh", ssh_port, rig["second"]))
    stack.enter_context(services.slurm(folder / "slurm"))
    subprocess.run(
        [
            "micromamba",
            "create",
            "-q",
            "-y",
            "-p",
            folder / "python36",
            "--override-channels",
            "-c",
            "conda-forge",
            "python=3.6",
        ],
        check=True,
    )
    images.publish(folder / "images", rig["docker"], rig["registry"], folder / "python36")
    status = subprocess.run(
        sys.argv[1:], env={**os.environ, "VERSUS_TEST_RIG": json.dumps(rig)}, check=False
    ).returncode
sys.exit(status)
