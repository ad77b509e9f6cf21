import json

import pytest
from typer.testing import CliRunner

from knowledge_pipeline.actions.manage import list_own
from knowledge_pipeline.cli.main import app
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline_tests.homes import ANALYST, COLLEAGUE, put, texts
from knowledge_pipeline_tests.web.visits import stranger, words


def run(home, *arguments):
    done = CliRunner().invoke(app, [*map(str, arguments)], env=home.env, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def owned(runtime, user):
    return texts(list_own(runtime, runtime.caller(user, "analyst")).memories)


def test_sign_in_prints_only_a_link_that_works(home, runtime):
    link = run(home, "sign-in", "--user", ANALYST, "--persona", "viewer").strip()

    assert f"{ANALYST} viewer" in words(stranger(runtime).get(link))


def test_redact_changes_nothing_until_it_is_told_yes(home, runtime):
    note = put(runtime, "The password is hunter2.")

    with pytest.raises(KnowledgeError, match="Add --yes"):
        run(home, "redact", note.id)
    assert owned(runtime, ANALYST) == [note.text]

    assert f"Redacted note {note.id}." in run(home, "redact", note.id, "--yes")
    assert owned(runtime, ANALYST) == []


def test_an_owner_is_moved_listed_and_moved_back(home, runtime):
    note = put(runtime, "Amounts are in cents.")

    assert "`owner undo 1`" in run(home, "owner", "move", ANALYST, COLLEAGUE)
    assert owned(runtime, COLLEAGUE) == [note.text]
    run(home, "owner", "undo", 1)

    assert owned(runtime, ANALYST) == [note.text]
    [move] = json.loads(run(home, "owner", "list", "--json"))
    assert (move["old_owner"], move["notes"], bool(move["undone_at"])) == (ANALYST, 1, True)
