"""Runs the `streamnb` command in a subprocess, and measures its wall time and peak memory."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

STREAMNB_EXECUTABLE = Path(sys.executable).with_name("streamnb")
_MAX_ADDRESS_SPACE_BYTES = 3 * 2**30
_MAX_CPU_SECONDS = 60


class ResourceUsage(NamedTuple):
    seconds: float
    peak_megabytes: float


def run_streamnb(
    *arguments: object, core_count: int = 1, limit_resources: bool = False, expected_status: int = 0, **environment: str
) -> ResourceUsage:
    """Run the command on `core_count` cores. `limit_resources` limits its address space and its CPU time."""

    def apply_limits() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:core_count])
        if limit_resources:
            resource.setrlimit(resource.RLIMIT_AS, (_MAX_ADDRESS_SPACE_BYTES, _MAX_ADDRESS_SPACE_BYTES))
            resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_SECONDS, _MAX_CPU_SECONDS))

    # A child inherits its parent's peak resident set size, so its parent is GNU time and not this large process.
    with tempfile.NamedTemporaryFile("r") as peak_memory_file:
        time_command = ["/usr/bin/time", "--quiet", "--format=%M", f"--output={peak_memory_file.name}"]
        command = [*time_command, STREAMNB_EXECUTABLE, *map(str, arguments)]
        start_time = time.perf_counter()
        result = subprocess.run(
            command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=apply_limits,
            env=os.environ | environment,
        )
        seconds = time.perf_counter() - start_time
        if result.returncode != expected_status:
            raise ChildProcessError(
                f"{command} exited with status {result.returncode}, expected {expected_status}:\n"
                f"{result.stderr.decode()}"
            )
        return ResourceUsage(seconds, int(peak_memory_file.read()) / 1000)
