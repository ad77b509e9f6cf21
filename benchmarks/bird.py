"""The recall set, and homes that hold it. It is from BIRD (Li et al. 2023, CC BY-SA 4.0)."""

import json
import random
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mcp import Client, StdioServerParameters

from knowledge_pipeline.store.embedded import EmbeddedPostgres
from knowledge_pipeline_tests.homes import ANALYST, COMMAND, Home
from knowledge_pipeline_tests.programs import ROOT

DATA = ROOT.parent / "shared" / "data"


@dataclass(frozen=True)
class Bird:
    notes: list[dict]
    queries: list[dict]
    schemas: list[dict]

    @classmethod
    def read(cls, data):
        files = [data / "recall" / f"{name}.jsonl" for name in ("notes", "queries", "schemas")]
        if not all(file.is_file() for file in files):
            raise SystemExit(f"{data} does not hold the recall set. Pass its folder as --data.")
        return cls(*([json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()] for file in files))

    def lines(self):
        """As `import notes` takes them. Shuffled, since in file order a note's age gives the answer away."""
        shuffled = random.Random(0).sample(self.notes, len(self.notes))
        return [{"text": note["text"], "connection": note["db"], "subjects": note["tables"]} for note in shuffled]

    def connect(self, home):
        """Give the home an empty SQLite warehouse for each schema."""
        for schema in self.schemas:
            script = "".join(
                f'CREATE TABLE IF NOT EXISTS "{table}" ('
                + ", ".join(f'"{name}" {kind}' for name, kind in columns)
                + ");"
                for table, columns in schema["tables"].items()
            )
            home.database(schema["db"], script)

    def recall_at(self, places, query, texts):
        """The share of the needed notes in the first places. Notes that the question itself gave take no place."""
        own, relevant = ({self.notes[number]["text"][:200] for number in query[key]} for key in ("own", "relevant"))
        top = [text[:200] for text in texts if text[:200] not in own - relevant][:places]
        return len(relevant.intersection(top)) / len(relevant)


@contextmanager
def open_home(path=None):
    """With the built-in model and an embedded Postgres. Without a path, it is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o711)  # as root, Postgres runs as another user
        home = Home(path or Path(folder))
        home.configure(embedding={"provider": "builtin"})
        try:
            yield home
        finally:
            home.close()
            EmbeddedPostgres(home.path).stop()


def import_notes(home, lines):
    file = home.path / "notes.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    home.run("import", "notes", file)


def stdio_agent(home):
    """A real client of a server in a process of its own."""
    arguments = [*COMMAND[1:], "mcp", "--user", ANALYST, "--no-housekeeping"]
    return Client(StdioServerParameters(command=COMMAND[0], args=arguments, env=home.env), read_timeout_seconds=120)
