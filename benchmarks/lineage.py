"""How long `column_lineage` takes for 1,000 models, and how many of Postgres's copied columns it finds.

The models are those of three real dbt projects, repeated in schemas of their own.
"""

import argparse
import json
import re
import time
from itertools import count
from pathlib import Path

from benchmarks.bird import DATA, open_home
from knowledge_pipeline.catalog.subjects import column_subject
from knowledge_pipeline_tests.catalog.manifests import write_catalog, write_manifest

TARGET_SECONDS = 60


def copy_of(project, suffix):
    """The project's nodes, tables and copies, with `suffix` on each schema and each node's id."""

    def read(name):
        text = re.sub(r"\b(public\w*)(?=\\?[\".])", rf"\1{suffix}", (project / name).read_text(encoding="utf-8"))
        return re.sub(r'"(model|source|seed)\.(\w+)\.', rf'"\1.\2{suffix}.', text)

    manifest = json.loads(read("manifest.json"))
    copies = [json.loads(line) for line in read("copies.jsonl").splitlines()]
    return manifest["nodes"] | manifest["sources"], json.loads(read("tables.json")), copies


def large_project(data, models):
    projects = sorted((data / "lineage").glob("*/"))
    if not projects:
        raise SystemExit(f"{data} does not hold the dbt projects. Pass its folder as --data.")
    nodes, relations, copies = {}, {}, []
    for number in count():
        if sum("compiled_code" in nodes[key] for key in relations) >= models:
            break
        own, tables, copied = copy_of(projects[number % len(projects)], f"_{number}")
        names = {key: node.get("identifier") or node["alias"] for key, node in own.items()}
        columns = {key: tables.get(f"{node['schema']}.{names[key]}") for key, node in own.items()}
        relations |= {key: (names[key], found) for key, found in columns.items() if found}
        nodes |= own
        copies += copied if number < len(projects) else []
    return nodes, relations, copies


def timed(label, home):
    started, used = time.perf_counter(), time.process_time()
    [event] = home.materialize("column_lineage").get_asset_materialization_events()
    counts = {name: value.value for name, value in event.materialization.metadata.items() if "_in_" in name}
    print(f"{label}: {time.perf_counter() - started:.1f} s, {time.process_time() - used:.1f} s of processor; {counts}")


def found_copies(runtime, copies):
    with runtime.store.reading() as db:
        started = time.perf_counter()
        lineage = runtime.directory.lineage(db, "main")
    print(f"A server loads the catalog and its lineage in {time.perf_counter() - started:.2f} s")
    for copy in copies:
        table = lineage.inventory.find(*reversed(copy["table"].split(".")))
        sources = lineage.upstream(column_subject("main", table, copy["column"]))
        yield f"main.{copy['from_table']}.{copy['from_column']}" in {
            s.subject.full_name for s in sources if not s.derived
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--models", type=int, default=1000)
    options = parser.parse_args()
    nodes, relations, copies = large_project(options.data, options.models)
    with open_home() as home:
        project = write_manifest(home.path / "project", nodes, adapter="postgres")
        write_catalog(project, relations)
        home.configure(connections={"main": {"dbt": str(project)}}, embedding={"provider": "none"})
        home.materialize("catalog_entities")
        timed(f"First run (target: {TARGET_SECONDS} s for 1,000 models)", home)
        timed("Nothing changed", home)
        next(nodes[key] for key in relations if "compiled_code" in nodes[key])["compiled_code"] += "\n-- edited"
        write_manifest(project, nodes, adapter="postgres")
        timed("One model changed", home)
        found = list(found_copies(home.runtime(), copies))
        print(f"Copies found: {sum(found):,} of {len(found):,}")
