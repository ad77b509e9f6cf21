import threading
from contextlib import closing

import pytest

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.evaluation.models import ModelOptions, OllamaChat, OpenAIChat
from knowledge_pipeline_tests.evaluation.scripted import Raw, scripted

MODELS = {"ollama": OllamaChat, "openai": OpenAIChat}
ASKED = [{"role": "user", "content": "How many?"}]
TOOLS = [{"type": "function", "function": {"name": "count", "parameters": {"type": "object", "properties": {}}}}]
KEY = "sk-zqsecret"
pytestmark = pytest.mark.parametrize("api", MODELS)


@pytest.fixture(autouse=True)
def key(api, monkeypatch):
    monkeypatch.setenv(MODELS[api].key_variable, KEY)


def opened(api, url, **options):
    return closing(MODELS[api](ModelOptions("scripted", url, **options)))


def complaint(api, url, **options):
    with pytest.raises(KnowledgeError) as raised, opened(api, url, **options) as model:
        model.respond(ASKED, TOOLS)
    assert "zqsecret" not in raised.value.message
    return raised.value.message


def test_a_tool_call_and_its_result_go_back_as_the_api_wants_them(api):
    with scripted(lambda request: [("count", {"of": "orders"})]) as server, opened(api, server.urls[api]) as model:
        turn = model.respond(ASKED, TOOLS)
        model.respond([*ASKED, turn.message, model.result(turn.calls[0], "3")], TOOLS)

    assert (turn.calls[0].tool, turn.calls[0].arguments, turn.tokens) == ("count", {"of": "orders"}, 110)
    request = server.requests[1]
    _, called, result = request["messages"]
    link = {"tool_name": "count"} if api == "ollama" else {"tool_call_id": called["tool_calls"][0]["id"]}
    assert result == {"role": "tool", "content": "3", **link}
    assert called["tool_calls"][0]["function"]["name"] == request["tools"][0]["function"]["name"] == "count"
    assert request["authorization"] == f"Bearer {KEY}"


def test_tokens_that_the_server_does_not_count_are_unknown_and_not_zero(api):
    with scripted(lambda request: "Three.", counts=False) as server, opened(api, server.urls[api]) as model:
        assert model.respond(ASKED, TOOLS).tokens is None


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (Raw(401, '{"error": "Incorrect key: sk-zqsecr**"}'), "wants another key. Set O"),
        (Raw(404, '{"error": "model not found"}'), "404: model not found. Check --model"),
        (Raw(400, '{"error": "scripted does not support tools"}'), "Choose a model that can call tools"),
        (Raw(500, f'{{"error": {{"message": "failed for {KEY}"}}}}'), "failed for ***"),
        (Raw(200, "<html>Welcome</html>"), "sent no chat reply"),
        (Raw(200, '{"choices": []}'), "sent no chat reply"),
        (Raw(200, "[]"), "sent no chat reply"),
        (None, "does not answer"),
    ],
)
def test_a_failing_server_gives_the_cause_and_never_the_key(api, response, said):
    with scripted(lambda request: response) as server:
        assert said in complaint(api, server.urls[api].replace("//", "//me:zqsecret@"))


def test_a_silent_server_times_out(api):
    released = threading.Event()
    with scripted(lambda request: released.wait() and None) as server:
        try:
            assert "Raise --timeout" in complaint(api, server.urls[api], seconds=0.05)
        finally:
            released.set()


def test_a_key_that_no_header_can_hold_is_refused_unprinted(api, monkeypatch):
    monkeypatch.setenv(MODELS[api].key_variable, f"{KEY}\nmore")
    with scripted(lambda request: "Three.") as server:
        assert "odd character" in complaint(api, server.urls[api])


@pytest.mark.parametrize("url", ["", "localhost", "http://", "http://[::1", "http://127.0.0.1:port"])
def test_an_address_that_is_none_is_refused(api, url):
    assert "--url" in complaint(api, url)
