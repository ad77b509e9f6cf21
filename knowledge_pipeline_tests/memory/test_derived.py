import pytest

from knowledge_pipeline.memory import lifecycle
from knowledge_pipeline.memory.derived import Synced, sync_derived
from knowledge_pipeline.memory.lifecycle import Transition
from knowledge_pipeline.memory.notes import PIPELINE, Draft, Kind
from knowledge_pipeline.memory.reading import list_notes
from knowledge_pipeline_tests.homes import STEWARD, stamp, texts


def sync(runtime, **claims):
    drafts = [Draft(Kind.PATTERN, text, source_key=key) for key, text in claims.items()]
    with runtime.store.transaction() as db:
        return sync_derived(db, "patterns", drafts, runtime.now())


def live(runtime):
    with runtime.store.reading() as db:
        return list_notes(db, runtime.caller(STEWARD, "admin"), owner=None)


def test_a_rebuild_supersedes_what_changed_and_withdraws_what_is_gone(runtime):
    assert sync(runtime, a="first claim", b="second claim") == Synced(created=2)
    assert sync(runtime, a="first claim", b="second claim") == Synced()
    assert sync(runtime, a="first claim, revised") == Synced(1, 1, 1)
    assert sync(runtime, a="first claim", b="second claim") == Synced(2, 1, 0)
    assert sorted(texts(live(runtime))) == ["first claim", "second claim"]


@pytest.mark.parametrize(
    ("change", "actor"),
    [
        (Transition.REJECTED, STEWARD),
        (Transition.FORGOTTEN, STEWARD),
        (Transition.SUPERSEDED, STEWARD),
        (Transition.DECAYED, PIPELINE),
    ],
)
def test_a_claim_that_something_else_ended_is_not_made_again(runtime, change, actor):
    sync(runtime, a="first claim")
    with runtime.store.transaction() as db:
        lifecycle.move(db, [live(runtime)[0].id], change, stamp(actor))
    assert sync(runtime, a="first claim") == Synced()
    assert live(runtime) == []


def test_an_approved_claim_outlives_its_evidence(runtime):
    sync(runtime, a="first claim")
    with runtime.store.transaction() as db:
        lifecycle.approve(db, [live(runtime)[0].id], stamp())
    sync(runtime)
    assert texts(live(runtime)) == ["first claim"]
