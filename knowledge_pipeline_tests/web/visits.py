"""Ask for pages as a browser does, of the whole HTTP application under the server's narrow role."""

import html
import re

from starlette.testclient import TestClient

from knowledge_pipeline.server.http import http_app
from knowledge_pipeline.store.database import Role
from knowledge_pipeline.web.signin import sign_in_link
from knowledge_pipeline_tests.homes import STEWARD


def stranger(runtime):
    return TestClient(http_app(runtime), base_url=runtime.settings.server.url)


def signed_in(home, user=STEWARD, persona="admin", runtime=None):
    runtime = runtime or home.runtime(Role.SERVER)
    client = stranger(runtime)
    client.csrf = re.search(r'name="csrf" value="(\w+)"', client.get(link(runtime, user, persona)).text)[1]
    return client


def link(runtime, user=STEWARD, persona="admin"):
    return sign_in_link(runtime, runtime.caller(user, persona))


def submit(client, path, **fields):
    return client.post(path, data={"csrf": client.csrf, **fields})


def words(response):
    """What a reader sees of a page."""
    return " ".join(html.unescape(re.sub("<[^>]*>", "", response.text)).split())
