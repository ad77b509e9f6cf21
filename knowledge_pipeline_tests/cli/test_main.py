import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from knowledge_pipeline_tests.homes import COMMAND

FULL_DISK = Path("/dev/full")


def test_the_version_is_the_installed_one(home):
    assert home.run("--version").stdout == f"knowledge-pipeline {version('knowledge-pipeline')}\n"


@pytest.mark.skipif(not FULL_DISK.exists(), reason="needs /dev/full")
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_output_to_a_full_disk_fails_with_one_line(home, form):
    with FULL_DISK.open("w") as full:
        command = [*COMMAND, "keys", "create", "a@example.com", *form]
        done = subprocess.run(command, env=home.env, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: [Errno 28] No space left on device.")
