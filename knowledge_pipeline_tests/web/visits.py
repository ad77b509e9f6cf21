"""Ask for pages as a browser does, of the whole HTTP application under the server's narrow role."""

import html
import re
from html.parser import HTMLParser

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


def forms(response):
    """Each form that a page posts: its action, and the fields that it would send untouched."""
    reader = _Forms()
    reader.feed(response.text)
    return reader.forms


class _Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self._fields, self._textarea = [], {}, None

    def handle_starttag(self, tag, pairs):
        given = dict(pairs)
        if tag == "form":
            self._fields = {}
            if given.get("method") == "post":
                self.forms.append((given["action"], self._fields))
        elif tag == "input" and "name" in given and given.get("type") != "checkbox":
            self._fields.setdefault(given["name"], []).append(given.get("value", ""))
        elif tag == "textarea" and "name" in given:
            self._textarea = self._fields.setdefault(given["name"], [])
            self._textarea.append("")

    def handle_data(self, data):
        if self._textarea is not None:
            self._textarea[-1] += data

    def handle_endtag(self, tag):
        self._textarea = None


def words(response):
    """What a reader sees of a page."""
    return " ".join(html.unescape(re.sub("<[^>]*>", "", response.text)).split())
