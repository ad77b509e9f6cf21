"""A stateful stand-in for DataHub's metadata service, as far as our client and `datahub ingest` use it.

It parses what it is sent with DataHub's own classes. Each rule names the part of DataHub that it follows.
"""

import json
import threading
from urllib.parse import parse_qs, urlsplit

from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata.schema_classes import ASPECT_NAME_MAP, MetadataChangeProposalClass
from datahub.metadata.urns import Urn

TOKEN = "a-token-of-the-stand-in"
SEARCH_PAGE = 10  # a server may give fewer than were asked for


class StandIn:
    def __init__(self):
        self.entities = {}  # URN -> aspect -> (value, version)
        self._lock = threading.Lock()

    def __call__(self, method, target, headers, body):
        """The status and the JSON of the answer."""
        address = urlsplit(target)
        query = {name: values[0] for name, values in parse_qs(address.query).items()}
        route = (method, *address.path.strip("/").split("/"), query.get("action"))
        if route == ("GET", "config", None):  # it needs no token, so it proves none
            return 200, {"noCode": "true", "versions": {"acryldata/datahub": {"version": "v1.3.0"}}}
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Unauthorized to perform this action."}
        with self._lock:
            match route:
                case ("POST", "openapi", "v3", "entity", _, "batchGet", None):
                    return self._batch_get(json.loads(body), query.get("systemMetadata") == "true")
                case ("POST", "aspects", "ingestProposal"):
                    return self._ingest(json.loads(body)["proposal"])
                case ("POST", "entities", "delete"):
                    self.entities.pop(json.loads(body)["urn"], None)
                    return 200, {"value": {"rows": 1}}
                case ("POST", "api", "graphql", None):
                    return self._scroll(json.loads(body)["variables"])
        return 404, {"message": "Not Found"}

    def _batch_get(self, wanted, with_versions):
        """EntityController: an entity with none of the aspects is left out, and a soft-deleted one is not."""
        found = []
        for request in wanted:
            held = self.entities.get(request["urn"], {})
            aspects = {
                name: {"value": value} | ({"systemMetadata": {"version": str(version)}} if with_versions else {})
                for name, (value, version) in held.items()
                if name in request
            }
            found += [{"urn": request["urn"], **aspects}] if aspects else []
        return 200, found

    def _ingest(self, given):
        """ConditionalWriteValidator: an absent aspect has version -1, and a mismatch is HTTP 422."""
        try:
            proposal = MetadataChangeProposalClass.from_obj(post_json_transform(given))
            value = json.loads(proposal.aspect.value)
            parsed = ASPECT_NAME_MAP[proposal.aspectName].from_obj(post_json_transform(value))
            assert parsed.validate() and proposal.changeType == "UPSERT"
            assert Urn.from_string(proposal.entityUrn).entity_type == proposal.entityType
        except Exception as error:
            return 422, {"message": f"Failed to validate record: {error!r}"}
        held, version = self.entities.get(proposal.entityUrn, {}).get(proposal.aspectName, (None, -1))
        expected = (proposal.headers or {}).get("If-Version-Match", str(version))
        if expected != str(version):
            return 422, {"message": f"Expected version {expected}, actual version {version}"}
        if value != held:
            self.entities.setdefault(proposal.entityUrn, {})[proposal.aspectName] = value, max(version, 0) + 1
        return 200, {"value": proposal.entityUrn}

    def _scroll(self, variables):
        """scrollAcrossEntities, by type, platform and words."""
        types = {name.replace("_", "").lower() for name in variables["types"]}
        rules = [rule for group in variables["orFilters"] for rule in group["and"]]
        platforms = [value for rule in rules if rule["field"].startswith("platform") for value in rule["values"]]
        urns = [
            urn
            for urn, aspects in sorted(self.entities.items())
            if urn.split(":")[2].lower() in types
            and (not platforms or any(f"({platform}," in urn for platform in platforms))
            and (variables["includeSoftDeleted"] or not aspects.get("status", ({},))[0].get("removed"))
            and (variables["query"] == "*" or variables["query"].lower() in str(aspects).lower())
        ]
        end = int(variables["scrollId"] or 0) + SEARCH_PAGE
        results = [{"entity": {"urn": urn}} for urn in urns[end - SEARCH_PAGE : end]]
        page = {"nextScrollId": str(end) if end < len(urns) else None, "searchResults": results}
        return 200, {"data": {"scrollAcrossEntities": page}}
