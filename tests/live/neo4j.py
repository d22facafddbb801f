"""A real Neo4j Community server on loopback, from its makers' Maven artifacts."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import neo4j
import platformdirs
import pytest
from filelock import FileLock

VERSION = "5.26.30"
PASSWORD = "a-secret-for-tests"
OPENED = [
    f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.nio", "java.io", "sun.nio.ch")
]
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>llmkg</groupId><artifactId>neo4j</artifactId><version>1</version>
<dependencies><dependency>
<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>
</dependency></dependencies></project>"""


def jars(group="org.neo4j", artifact="neo4j", version=VERSION):
    folder = (
        platformdirs.user_cache_path("llmkg-tests", ensure_exists=True) / f"{artifact}-{version}"
    )
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            folder.mkdir(exist_ok=True)
            (folder / "pom.xml").write_text(POM.format(group, artifact, version))
            fetch = ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=lib"]
            subprocess.run(fetch, cwd=folder, check=True)
            (folder / "done").touch()
    return folder / "lib"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Server:
    def __init__(self, home, settings=(), heap="1g"):
        self.home, self.port, self._heap = Path(home).resolve(), free_port(), heap
        self.url = f"neo4j://127.0.0.1:{self.port}"
        self.driver = neo4j.GraphDatabase.driver(
            f"bolt://127.0.0.1:{self.port}",
            auth=("neo4j", PASSWORD),
            notifications_min_severity="OFF",
        )
        lines = [
            "server.bolt.enabled=true",
            f"server.bolt.listen_address=127.0.0.1:{self.port}",
            f"server.bolt.advertised_address=127.0.0.1:{self.port}",
            "server.http.enabled=false",
            "server.https.enabled=false",
            "dbms.usage_report.enabled=false",
            "dbms.security.auth_max_failed_attempts=0",
            "db.tx_log.preallocate=false",
            "server.directories.import=import",
            *settings,
        ]
        for name in ("conf", "import"):
            (self.home / name).mkdir(parents=True, exist_ok=True)
        (self.home / "conf/neo4j.conf").write_text("\n".join(lines))

    def start(self):
        java = ["java", f"-Xmx{self._heap}", *OPENED, "-cp", f"{jars()}/*:{self.home}/plugins/*"]
        places = {"NEO4J_HOME": str(self.home), "NEO4J_CONF": str(self.home / "conf")}
        with (log := self.home / "server.log").open("w") as output:
            run = {"env": os.environ | places, "stdout": output, "stderr": output}
            setup = ["org.neo4j.cli.AdminTool", "dbms", "set-initial-password", PASSWORD]
            subprocess.run([*java, *setup], check=True, **run)
            folders = [f"--home-dir={self.home}", f"--config-dir={self.home}/conf"]
            main = ["org.neo4j.server.CommunityEntryPoint", *folders, "--console-mode"]
            self.process = subprocess.Popen([*java, *main], **run)
        deadline = time.monotonic() + 300
        while "Started." not in log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"Neo4j did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.2)

    def stop(self):
        self.driver.close()
        self.process.terminate()
        self.process.wait()

    def run(self, query, **values):
        with self.driver.session() as session:
            return [tuple(record) for record in session.run(query, values)]

    def script(self, text):
        for statement in filter(str.strip, text.split(";\n")):
            self.run(statement)

    def wipe(self, schema=True):
        self.run("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS")
        self.run("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS")
        for plural, kind in (("CONSTRAINTS", "CONSTRAINT"), ("INDEXES", "INDEX")) * schema:
            for (name,) in self.run(
                f"SHOW {plural} YIELD name, type WHERE type <> 'LOOKUP' RETURN name"
            ):
                self.run(f"DROP {kind} `{name}`")


@contextmanager
def running(home, **options):
    server = Server(home, **options)
    server.start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("NEO4J_USERNAME", "neo4j")
            patch.setenv("NEO4J_PASSWORD", PASSWORD)
            patch.delenv("NEO4J_DATABASE", raising=False)
            yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    with running(
        tmp_path_factory.mktemp("neo4j"), settings=["server.memory.pagecache.size=256m"]
    ) as server:
        server.holds = None
        yield server


@pytest.fixture
def database(neo4j_server):
    """The server, with nothing in it."""
    neo4j_server.wipe()
    neo4j_server.holds = None
    return neo4j_server
