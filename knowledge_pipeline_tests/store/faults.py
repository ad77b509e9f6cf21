"""Real faults for a store: frozen processes, a pooler before it, and a disk that fills."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from sqlalchemy import make_url

from knowledge_pipeline_tests.programs import eventually, free_port, program


@contextmanager
def frozen(postgres):
    postmaster = postgres.process()
    postmaster.suspend()  # first, so that it makes no more children
    family = [postmaster, *postmaster.children()]
    try:
        _each(family, psutil.Process.suspend)
        yield
    finally:
        _each(family, psutil.Process.resume)


@contextmanager
def pooler(postgres, databases="*", size=3):
    """PgBouncer in transaction mode. Yields a function that gives the pooled form of a store's URL."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text('"knowledge" ""\n"knowledge_server" ""\n')
        Path(folder, "pooler.ini").write_text(
            f"[databases]\n{databases} = host={postgres.sockets} port=5432\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = transaction\n"
            f"default_pool_size = {size}\nserver_round_robin = 1\nauth_type = trust\nauth_file = {folder}/users\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([program("pgbouncer"), "--quiet", f"{folder}/pooler.ini"], user=user) as process:
            try:
                eventually(lambda: _listens(port))
                yield lambda url: make_url(url).set(host="127.0.0.1", port=port, query={}).render_as_string()
            finally:
                process.kill()


@contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("only root can mount a small disk")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    ballast = disk / "ballast"
    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free)
    try:
        yield
    finally:
        ballast.unlink()


def _each(processes, act):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
