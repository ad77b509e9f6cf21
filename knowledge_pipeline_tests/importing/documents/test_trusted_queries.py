import pytest

from knowledge_pipeline.importing.documents.trusted_queries import read_queries
from knowledge_pipeline.memory.notes import MAX_TEXT
from knowledge_pipeline_tests.importing.documents.catalog import document, filed

SQL = "SELECT sum(amount) / 100.0\nFROM orders WHERE status = 3"


def read(script):
    read_queries(found := document("net.sql"), script, {"shop": "postgres"})
    return found


@pytest.mark.parametrize(
    "comment",
    [
        "-- Net revenue, in dollars.\n",
        "\n/*\n * Net revenue,\n * in dollars.\n */\n\n",
        "-- sqlfluff:dialect:postgres\n-- ======\n-- Net revenue, in dollars.\n-- ======\n",
    ],
)
def test_a_query_is_a_note_under_its_comment_on_what_it_reads(comment):
    note = f"Net revenue, in dollars.\nTrusted query:\n{SQL}", "orders orders.amount orders.status"
    assert filed(read(f"{comment}{SQL};\n")) == [note]


def test_only_a_read_with_a_comment_of_its_own_is_trusted():
    found = read(f"-- First.\n{SQL}; -- done\nSELECT 2;\n-- Clean up.\nDELETE FROM orders;\n-- Last.\nSELECT 3")
    assert [(draft.text.split("\n")[0], draft.origin) for draft in found.drafts] == [
        ("First.", "net.sql:2"),
        ("Last.", "net.sql:8"),
    ]
    assert [remark[:31] for remark in found.remarks] == ["line 6: It is no trusted query."]
    assert not read("-- A model.\nselect * from {{ ref('orders') }}").drafts


def test_a_long_query_is_kept_whole_in_several_notes():
    sql = "SELECT\n" + ",\n".join(f"  amount * {n} AS a{n}" for n in range(400)) + "\nFROM orders"
    texts = [draft.text for draft in read(f"-- Many amounts.\n{sql}").drafts]
    assert texts[0].startswith("Many amounts.\nTrusted query, part 1 of 3:") and max(map(len, texts)) <= MAX_TEXT
    assert "".join(text.split(":\n", 1)[1] for text in texts) == sql
