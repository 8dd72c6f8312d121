"""fourd as a process of its own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PATIENCE = 300
"""Seconds."""


@dataclass(frozen=True)
class Served:
    address: str
    process: subprocess.Popen


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(command, **options):
    """The app that `command` starts, once it listens."""
    port = free_port()
    with subprocess.Popen([*command, "--port", str(port)], **options) as process:
        try:
            for _ in range(PATIENCE):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None:
                        break
                time.sleep(1)
            yield Served(f"http://127.0.0.1:{port}", process)
        finally:
            process.kill()


def launched(*words):
    """Run `fourd` in two CPU processes."""
    launch = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {free_port()}".split()
    variables = os.environ | {"ACCELERATE_USE_CPU": "true", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(
        [sys.executable, *launch, "-m", "fourd_core", *words], env=variables, capture_output=True, text=True
    )
