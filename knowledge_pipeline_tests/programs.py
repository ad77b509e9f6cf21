"""Find the other programs that some tests need."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def program(name):
    """Its path. Where it is absent the test skips, except in CI, which installs it."""
    installed = [*ROOT.glob(".tools/*/bin"), *ROOT.glob(".tools/*/node_modules/.bin")]
    folders = [os.environ.get("PATH", ""), *map(str, sorted(installed))]
    return shutil.which(name, path=os.pathsep.join(folders)) or _absent(name)


def tool_file(name):
    """A file under `.tools`, on the same terms as a program."""
    file = ROOT / ".tools" / name
    return file if file.is_file() else _absent(name)


def _absent(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; .ci/run installs it")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=120):
    """The first true result of `condition`, for what another process brings about."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)
    return result
