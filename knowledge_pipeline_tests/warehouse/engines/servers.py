"""Real Trino and AsterixDB servers, small and on loopback only."""

import ipaddress
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from knowledge_pipeline_tests.programs import eventually

SMALL_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def _serving(command, folder, answers):
    log = folder / "server.log"
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server:

        def ready():
            assert server.poll() is None, log.read_text()[-4000:]
            with suppress(Exception):
                return answers()

        try:
            eventually(ready, 400)
            listeners = [line for line in psutil.Process(server.pid).net_connections() if line.status == "LISTEN"]
            assert all(ipaddress.ip_address(line.laddr.ip).is_loopback for line in listeners), listeners
            yield
        finally:
            server.kill()


def trino_sql(port, sql):
    from trino.dbapi import connect

    with connect("127.0.0.1", port, user="owner", catalog="memory", schema="shop") as connection:
        return connection.cursor().execute(sql).fetchall()


@contextmanager
def trino_server(launcher, folder):
    """With the catalogs `memory`, `archive`, and `broken`, whose database is down."""
    prefix = Path(launcher).parent.parent
    home = prefix / "opt/trino-server"
    port, closed = free_ports(2)
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "plugin").mkdir()
    for plugin in ("memory", "postgresql"):
        (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
    files = {
        "config": f"""
            coordinator=true
            node.environment=test
            node.bind-ip=127.0.0.1
            node.internal-address=127.0.0.1
            http-server.http.port={port}
            http-server.log.enabled=false
            discovery.uri=http://127.0.0.1:{port}
            query.max-memory-per-node=400MB
            task.concurrency=2
            web-ui.enabled=false
        """,
        "catalog/memory": "connector.name=memory",
        "catalog/archive": "connector.name=memory",
        "catalog/broken": f"connector.name=postgresql\nconnection-url=jdbc:postgresql://127.0.0.1:{closed}/none",
    }
    for name, text in files.items():
        (folder / f"etc/{name}.properties").write_text(text)
    command = [prefix / "bin/java", "-Xmx1g", *SMALL_JVM, "-Djdk.attach.allowAttachSelf=true"]
    command += ["-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
    with _serving(
        command, folder, lambda: trino_sql(port, "CREATE TABLE IF NOT EXISTS memory.default.up AS SELECT 1 a")
    ):
        trino_sql(port, "DROP TABLE memory.default.up")
        yield port


def asterixdb_sql(port, sql):
    answer = httpx.post(f"http://127.0.0.1:{port}/query/service", data={"statement": sql}, timeout=120).json()
    assert answer["status"] == "success", answer
    return answer.get("results", [])


@contextmanager
def asterixdb_server(launcher, java, folder):
    port, cluster, client, console, web, interface, active, node = free_ports(8)
    (folder / "cluster.conf").write_text(f"""
[cc]
address = 127.0.0.1
api.port = {port}
cluster.listen.port = {cluster}
client.listen.port = {client}
console.listen.port = {console}
web.port = {web}
web.queryinterface.port = {interface}
active.port = {active}

[nc/node]
address = 127.0.0.1
cluster.address = 127.0.0.1
cluster.port = {cluster}
ncservice.port = -1
nc.api.port = {node}
iodevices = {folder}/data
txn.log.dir = {folder}/transactions
core.dump.dir = {folder}/dumps
storage.buffercache.size = 32MB
storage.memorycomponent.globalbudget = 128MB

[common]
log.dir = {folder}/logs
log.level = WARN
compiler.sortmemory = 4MB
compiler.joinmemory = 4MB
compiler.groupmemory = 4MB
""")
    opened = [
        f"--add-opens={package}=ALL-UNNAMED"
        for package in (
            *(f"java.base/{name}" for name in ("java.net", "java.lang", "java.nio", "java.util", "java.io")),
            "java.management/sun.management",
            "jdk.management/com.sun.management.internal",
        )
    ]
    command = [java, "-Xmx1g", *SMALL_JVM, *opened, "-cp", f"{Path(launcher).parent.parent}/repo/*"]
    command += [Path(__file__).with_name("LoopbackCluster.java"), folder / "cluster.conf"]
    with _serving(command, folder, lambda: asterixdb_sql(port, "SELECT VALUE count(*) FROM Metadata.`Dataset`")):
        yield port
