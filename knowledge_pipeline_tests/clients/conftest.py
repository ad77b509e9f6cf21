import subprocess
from pathlib import Path

import pytest

from knowledge_pipeline_tests.programs import program


@pytest.fixture(scope="session")
def modules():
    """The node_modules folder that .ci/run fills."""
    return Path(program("conformance")).resolve().parents[3]


@pytest.fixture(scope="session")
def node(modules):
    def run(*arguments, **options):
        command = [modules / ".bin" / "node", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
