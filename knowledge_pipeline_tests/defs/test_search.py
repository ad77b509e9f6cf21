import socket
from contextlib import closing
from types import SimpleNamespace

import dagster as dg
import pytest

from knowledge_pipeline.defs.resources import KnowledgeResource, close_all
from knowledge_pipeline.defs.search import provider_recovery_sensor
from knowledge_pipeline.embedding.builtin import BuiltinModel
from knowledge_pipeline.embedding.model import EmbeddingError
from knowledge_pipeline.embedding.providers import open_embedder
from knowledge_pipeline.memory import lifecycle
from knowledge_pipeline.memory.lifecycle import Transition
from knowledge_pipeline.settings import EmbeddingSettings
from knowledge_pipeline_tests.homes import call, put, stamp, texts
from knowledge_pipeline_tests.ollamas import MODEL, Ollama
from knowledge_pipeline_tests.programs import eventually

CENTS = "Values here are stored in cents, so divide by 100 for dollars."
ZONE = "Before March 2024 these are UTC, and afterwards America/Chicago."


def tick(home):
    resources = {"knowledge": KnowledgeResource(home=str(home.path))}
    try:
        with dg.instance_for_test() as instance, dg.build_sensor_context(instance, resources=resources) as context:
            result = provider_recovery_sensor(context)
            return getattr(result, "skip_reason", result)
    finally:
        close_all()


def run(home, asset):
    """The asset's metadata, and whether each of its checks passed."""
    result = home.materialize(asset)
    [made] = result.asset_materializations_for_node(asset)
    checks = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    return {name: value.value for name, value in made.metadata.items()}, checks


def test_term_statistics_indexes_the_notes_that_lack_terms(home, runtime):
    put(runtime, CENTS, "orders.amount")
    put(runtime, ZONE, "orders.created_at")
    metadata, checks = run(home, "term_statistics")
    assert (metadata["indexed_in_this_run"], metadata["live_notes_in_all"], checks) == (
        2,
        2,
        {"every_note_is_indexed": True},
    )
    assert run(home, "term_statistics")[0]["indexed_in_this_run"] == 0


def test_an_outage_fails_a_check_and_the_sensor_waits_for_an_embedder_that_answers(home, runtime):
    put(runtime, CENTS, "orders.amount")
    assert '"none"' in tick(home).skip_message
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        home.configure(embedding={"provider": "ollama", "url": f"http://127.0.0.1:{closed.getsockname()[1]}"})
        metadata, checks = run(home, "note_embeddings")
        assert (metadata["missing_in_all"], metadata["dagster/row_count"], checks["every_note_has_a_vector"]) == (
            1,
            0,
            False,
        )
        assert "does not answer" in tick(home).skip_message
    home.configure(embedding={"provider": "builtin"})
    assert isinstance(tick(home), dg.RunRequest)
    metadata, checks = run(home, "note_embeddings")
    assert (metadata["embedded_in_this_run"], all(checks.values())) == (1, True)
    assert "Every live note" in tick(home).skip_message


@pytest.fixture
def model(home, monkeypatch):
    """The built-in model, which can be stopped, and refuses any batch with a word that is in `refuses`."""
    home.configure(embedding={"provider": "builtin"})
    state, embed = SimpleNamespace(stopped=False, refuses="\0"), BuiltinModel.embed

    def fussy(self, texts, *arguments):
        if state.stopped or any(state.refuses in text for text in texts):
            raise EmbeddingError("The model said no.")
        return embed(self, texts, *arguments)

    monkeypatch.setattr(BuiltinModel, "embed", fussy)
    return state


def test_the_vector_check_fails_while_a_note_lacks_a_vector_and_only_then(runtime, daemon, model):
    def passes():
        runs = daemon.tick(provider_recovery_sensor).run_requests
        if runs:
            daemon.run("note_embeddings")
        return daemon.check("note_embeddings", "every_note_has_a_vector").passed, len(runs)

    put(runtime, ZONE, "orders.created_at")
    assert passes() == (True, 1)
    model.stopped = True
    assert passes() == (True, 0)
    note = put(runtime, CENTS, "orders.amount")
    assert passes() == (False, 0)
    with runtime.store.transaction() as db:
        lifecycle.move(db, [note.id], Transition.FORGOTTEN, stamp())
    assert passes() == (True, 0)
    put(runtime, "Status 3 means refunded.", "orders.status")
    assert passes() == (False, 0)
    model.stopped = False
    assert [passes(), passes()] == [(True, 1), (True, 0)]


def test_a_text_that_the_embedder_refuses_is_named_holds_up_no_other_and_starts_no_more_runs(runtime, daemon, model):
    model.refuses = "poison"
    notes = [put(runtime, f"Fact {word} holds.", "orders") for word in ("one", "two", "poison", "four", "five")]
    [made] = daemon.run("note_embeddings").asset_materializations_for_node("note_embeddings")
    assert (made.metadata["embedded_in_this_run"].value, made.metadata["refused_note_ids"].value) == (4, [notes[2].id])
    listed = daemon.check("note_embeddings", "every_note_has_a_vector").metadata["notes"].value
    assert f"/notes/{notes[2].id}>" in listed and "refuses its text" in listed and "poison" not in listed
    tick = daemon.tick(provider_recovery_sensor)
    assert not tick.run_requests and not tick.asset_events


@pytest.mark.slow
@pytest.mark.anyio
async def test_search_outlasts_a_real_ollama_that_hangs_dies_and_returns(home, tmp_path):
    async def search(query):
        reply = await call(agent, "memory_search", query=query)
        return reply["ranking"], reply["degraded"], texts(reply["memories"])[:1]

    async def recovered():
        with closing(open_embedder(EmbeddingSettings(**settings))) as probe:
            eventually(lambda: not probe.problem())
        for _ in range(10_000):
            if (await search("anything"))[0] == "hybrid":
                return
        pytest.fail("the server did not notice that Ollama answers")

    with Ollama(tmp_path) as ollama:
        settings = {"provider": "ollama", "model": MODEL, "url": ollama.url}
        with closing(open_embedder(EmbeddingSettings(**settings | {"model": "absent"}))) as embedder:
            assert "ollama pull absent" in embedder.problem()
        with closing(open_embedder(EmbeddingSettings(**settings))) as embedder:
            assert embedder.embed_patiently(["订单备注" * 1000, ZONE]).shape == (2, 384)
        home.configure(embedding=settings)
        async with home.agent() as agent:
            await recovered()
            await call(agent, "memory_write", text=ZONE, subjects=["orders.created_at"])
            ollama.freeze()
            assert await search("is it UTC?") == ("lexical", True, [ZONE])
            ollama.stop()
            await call(agent, "memory_write", text=CENTS, subjects=["orders.amount"])
            assert await search("cents or euros?") == ("lexical", True, [CENTS])
            assert isinstance(tick(home), dg.SkipReason)

            ollama.start()
            await recovered()
            assert isinstance(tick(home), dg.RunRequest)
            metadata, _ = run(home, "note_embeddings")
            assert (metadata["embedded_in_this_run"], metadata["dagster/row_count"]) == (1, 2)
            assert await search("which currency unit holds money?") == ("hybrid", False, [CENTS])
