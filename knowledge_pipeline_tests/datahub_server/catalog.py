"""DataHub as its other users see and change it: the stand-in or, if DATAHUB_TEST_URL is set, that server."""

import json
import os
import uuid
from contextlib import contextmanager

import pytest

from knowledge_pipeline_tests.datahub_server.gateway import forwarder, serving
from knowledge_pipeline_tests.programs import eventually

PERSON = "urn:li:corpuser:person"
STAMP = {"time": 1, "actor": PERSON}
_SAMPLED = {"status", "datasetProperties", "editableDatasetProperties", "schemaMetadata", "editableSchemaMetadata"}
_SAMPLED |= {"globalTags", "glossaryTerms", "institutionalMemory", "tagProperties", "glossaryTermInfo"}


@contextmanager
def open_catalog():
    pytest.importorskip("datahub.emitter", reason="acryl-datahub is not installed")
    from knowledge_pipeline_tests.datahub_server.stand_in import TOKEN, StandIn

    live = os.environ.get("DATAHUB_TEST_URL")
    backend, token = (forwarder(live), os.environ.get("DATAHUB_TEST_TOKEN", "")) if live else (StandIn(), TOKEN)
    with serving(backend) as gateway:
        catalog = Catalog(gateway, token)
        try:
            yield catalog
        finally:
            for urn in list(catalog.created):
                catalog.delete(urn)


class Catalog:
    """Its own calls pass by the gateway, which sees only the product's."""

    def __init__(self, gateway, token):
        self.gateway = gateway
        self.token = token
        self.instance = f"test{uuid.uuid4().hex[:8]}"  # keeps tests apart on a live server
        self.created = set()

    def serve(self, home):
        """Ingest the home's `shop`, and point the home here."""
        columns = ("order_id", "customer_id", "created_at", "status", "is_test")
        self.ingest("orders", "One row per order.", {**dict.fromkeys(columns), "amount": "What was paid."})
        self.ingest("customers", None, dict.fromkeys(("customer_id", "name", "region")))
        home.database("shop", "", datahub_prefix=self.instance)
        home.configure(datahub={"url": self.gateway.url, "token": self.token})

    def urn(self, table):
        is_urn = table.startswith("urn:")
        return table if is_urn else f"urn:li:dataset:(urn:li:dataPlatform:sqlite,{self.instance}.{table},PROD)"

    def ingest(self, table, description, columns):
        kind = {"type": {"type": {"com.linkedin.schema.StringType": {}}}, "nativeDataType": "TEXT"}
        fields = [
            {"fieldPath": path, **kind} | ({"description": text} if text else {}) for path, text in columns.items()
        ]
        schema = {"schemaName": table, "platform": "urn:li:dataPlatform:sqlite", "version": 0, "hash": ""}
        raw = {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}}
        self.put(table, "schemaMetadata", {**schema, "platformSchema": raw, "fields": fields})
        self.put(table, "datasetProperties", {"description": description} if description else {})

    def add_dbt_sibling(self, table, description, columns, primary=True):
        """As DataHub's dbt source does. Returns the model's URN."""
        model = self.urn(table).replace("dataPlatform:sqlite", "dataPlatform:dbt")
        self.ingest(model, description, columns)
        self.put(model, "siblings", {"siblings": [self.urn(table)], "primary": primary})
        self.put(table, "siblings", {"siblings": [model], "primary": not primary})
        return model

    def define_term(self, name):
        urn = f"urn:li:glossaryTerm:{uuid.uuid4()}"
        self.put(urn, "glossaryTermInfo", {"name": name, "definition": name, "termSource": "INTERNAL"})
        self.await_search(urn, name)
        return urn

    def load(self, file):
        """One of DataHub's sample files, read as `datahub ingest` reads it."""
        from datahub.emitter.mcp_builder import mcps_from_mce
        from datahub.ingestion.source.file import read_metadata_file

        for event in read_metadata_file(file):
            for proposal in mcps_from_mce(event) if hasattr(event, "proposedSnapshot") else [event]:
                if proposal.entityType in ("dataset", "tag", "glossaryTerm") and proposal.aspectName in _SAMPLED:
                    self.put(proposal.entityUrn, proposal.aspectName, json.loads(proposal.to_obj()["aspect"]["value"]))

    def await_search(self, urn, query="*"):
        """A live server's index lags."""
        from knowledge_pipeline.datahub.client import DataHub

        eventually(lambda: urn in DataHub(self.gateway.url, self.token).search(urn.split(":")[2], query=query))

    def get(self, table, aspect):
        urn = self.urn(table)
        found = self._post(f"/openapi/v3/entity/{urn.split(':')[2]}/batchGet", [{"urn": urn, aspect: {}}])
        return found[0][aspect]["value"] if found and aspect in found[0] else {}

    def put(self, table, aspect, value):
        urn = self.urn(table)
        target = {"entityType": urn.split(":")[2], "entityUrn": urn, "changeType": "UPSERT", "aspectName": aspect}
        content = {"value": json.dumps(value), "contentType": "application/json"}
        self._post("/aspects?action=ingestProposal", {"proposal": {**target, "aspect": content}, "async": "false"})
        self.created.add(urn)

    def delete(self, table):
        self._post("/entities?action=delete", {"urn": self.urn(table)})
        self.created.discard(self.urn(table))

    def field(self, table, path):
        fields = self.get(table, "editableSchemaMetadata").get("editableSchemaFieldInfo", [])
        return next((field for field in fields if field["fieldPath"] == path), {})

    def edited(self, table, path=None):
        """The edited description, which hides the ingested one."""
        return (self.field(table, path) if path else self.get(table, "editableDatasetProperties")).get("description")

    def edit(self, table, path, text):
        if path is None:
            aspect = self.get(table, "editableDatasetProperties")
            return self.put(table, "editableDatasetProperties", {**aspect, "description": text})
        fields = self.get(table, "editableSchemaMetadata").get("editableSchemaFieldInfo", [])
        by_path = {field["fieldPath"]: field for field in fields}
        by_path[path] = {**by_path.get(path, {}), "fieldPath": path, "description": text}
        return self.put(table, "editableSchemaMetadata", {"editableSchemaFieldInfo": list(by_path.values())})

    def tags(self, table, path=None):
        held = self.field(table, path).get("globalTags", {}) if path else self.get(table, "globalTags")
        return [tag["tag"].removeprefix("urn:li:tag:") for tag in held.get("tags", [])]

    def tag(self, table, name):
        """As the UI does it. A tag that is there is taken off and put on again."""
        kept = [tag for tag in self.get(table, "globalTags").get("tags", []) if tag["tag"] != f"urn:li:tag:{name}"]
        self.put(table, "globalTags", {"tags": [*kept, {"tag": f"urn:li:tag:{name}"}]})

    def _post(self, target, payload):
        headers = {"Content-Type": "application/json", "X-RestLi-Protocol-Version": "2.0.0"}
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        status, answer = self.gateway.backend("POST", target, headers, json.dumps(payload).encode())
        assert status == 200, answer
        return json.loads(answer if isinstance(answer, bytes) else json.dumps(answer))
