"""Runs a command beside Docker, Podman, Apptainer, a registry, an sshd and a Slurm: `python -m tests.rigs pytest`.

It needs root, and the packages that .ci/run installs. Everything it starts ends with the command.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.rigs import images, services


def from_conda_forge(prefix, *packages):
    command = ["micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"]
    subprocess.run([*command, *packages], check=True, stdout=subprocess.DEVNULL)


def install_from_conda_forge(folder):
    from_conda_forge(folder / "python36", "python=3.6")
    from_conda_forge(folder / "conda", "apptainer", "podman>=5.5", f"python=3.{sys.version_info.minor}")
    # At its default level, compressing an image is most of what a pull costs Apptainer.
    program = folder / "conda/bin/mksquashfs"
    real = program.rename(program.with_suffix(".real"))
    program.write_text(f'#!/bin/sh\nexec {real} "$@" -Xcompression-level 1\n')
    program.chmod(0o755)


# SIGINT too: a shell's `&` ignores it, and so would every service and job.
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda received, _: sys.exit(128 + received))
with ExitStack() as stack:
    # Directly under /tmp, since the path of a socket must be short.
    folder = Path(
        stack.enter_context(tempfile.TemporaryDirectory(prefix="rig-", dir="/tmp", ignore_cleanup_errors=True))
    )
    # One test runs Apptainer as an ordinary user.
    folder.chmod(0o755)
    registry_port, ssh_port = services.free_port(), services.free_port()
    rig = {
        "docker": f"unix://{folder}/one/sock",
        "second": f"unix://{folder}/two/sock",
        "ssh": f"ssh://root@127.0.0.1:{ssh_port}",
        "path": f"{folder}/ssh/bin",
        "registry": f"127.0.0.1:{registry_port}",
        "apptainer": f"{folder}/conda/bin",
        "podman": f"unix://{folder}/podman/sock",
        "podman4": f"unix://{folder}/podman4/sock",
        "cdi": f"{folder}/podman/cdi",
        "base": images.BASE,
        "python36": f"{folder}/python36/bin/python",
        "slurm": f"{folder}/slurm/slurm.conf",
    }
    downloads = stack.enter_context(ThreadPoolExecutor())
    conda, base = downloads.submit(install_from_conda_forge, folder), downloads.submit(images.base_archive, folder)
    stack.enter_context(services.docker_engine(folder / "one"))
    stack.enter_context(services.docker_engine(folder / "two"))
    stack.enter_context(services.registry(folder / "registry", registry_port))
    stack.enter_context(services.sshd(folder / "ssh", ssh_port, rig["second"]))
    stack.enter_context(services.slurm(folder / "slurm"))
    conda.result()
    new_podman = (
        f'cdi_spec_dirs = ["{folder}/podman/cdi"]\nconmon_path = ["{folder}/conda/bin/conmon"]\n'
        f'helper_binaries_dir = ["{folder}/conda/lib/podman"]\nruntime = "runc"\n'
        f'[engine.runtimes]\nrunc = ["{folder}/conda/bin/runc"]\n'
    )
    stack.enter_context(services.podman(folder / "podman", folder / "conda/bin/podman", rig["registry"], new_podman))
    stack.enter_context(services.podman(folder / "podman4", "/usr/bin/podman", rig["registry"]))
    images.publish(folder / "images", rig["docker"], rig["registry"], base.result(), folder / "python36")
    # Through its Docker socket, Podman 5 pulls from no plain HTTP registry.
    pull = [folder / "conda/bin/podman-remote", "--url", rig["podman"], "pull", "--quiet", "--tls-verify=false"]
    pull += [f"{rig['registry']}/nvidia/tensorrt:{tag}-py3" for tag in ("21.11", "23.03")]
    subprocess.run(pull, check=True, stdout=subprocess.DEVNULL)
    status = subprocess.run(
        sys.argv[1:], env={**os.environ, "VERSUS_TEST_RIG": json.dumps(rig)}, check=False
    ).returncode
sys.exit(status)
