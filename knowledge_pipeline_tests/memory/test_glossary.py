import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.memory.glossary import term_key
from knowledge_pipeline_tests.homes import call, failure
from knowledge_pipeline_tests.importing.files import load_notes, stored

WHALE = "A whale is a customer with over ten orders."


@pytest.mark.parametrize(
    "spellings",
    [
        ("key account", "Key Accounts", "key-account", "KEY_ACCOUNTS", "key account's"),
        ("company", "companies"),
        ("bonus", "bonuses"),
        ("use case", "use cases"),
        ("active address", "active addresses"),
        ("batch", "batches"),
        ("cookie", "cookies"),
        ("SKU", "SKUs"),
        ("PO", "POs"),
        ("sign-up", "signups", "Sign ups"),
        ("line of business", "lines of business"),
        ("sales person", "sales people"),
    ],
)
def test_case_spacing_and_plurals_make_no_other_term(spellings):
    assert len(set(map(term_key, spellings))) == 1


@pytest.mark.parametrize(("one", "other"), [("booking", "book"), ("plan", "plane"), ("case", "CA"), ("Q1", "Q2")])
def test_other_words_are_other_terms(one, other):
    assert term_key(one) != term_key(other)


@given(st.lists(st.text("abcehiosuxy", min_size=1), min_size=1, max_size=4))
def test_a_key_ignores_letter_case_and_what_parts_the_words(words):
    assert term_key(" ".join(words)) == term_key("_".join(words).upper())


@pytest.mark.anyio
async def test_terms_are_saved_shown_added_later_and_kept_by_an_edit(home):
    async with home.agent() as agent:
        await call(agent, "memory_write", text=WHALE)
        named = await call(agent, "memory_write", text=WHALE, terms=[" whale ", "Whales", "big  spender"])
        await call(agent, "memory_manage", command="update", id=named["id"], text=WHALE.replace("ten", "six"))
        listed = await agent.call_tool("memory_manage", {"command": "list"})
        refused = await failure(agent, "memory_write", text=WHALE, terms=["%"])
    assert [note["terms"] for note in listed.structured_content["memories"]] == [["whale", "big spender"]]
    assert "defines: whale, big spender" in listed.content[0].text
    assert "no letter or digit" in refused["error"]["message"]


@pytest.mark.parametrize(
    "content",
    [f'{{"text": "{WHALE}", "terms": ["whale", "big spender"]}}\n', f"Text,Term\n{WHALE},whale; big spender\n"],
)
def test_terms_are_imported(runtime, content):
    load_notes(runtime, content)
    assert stored(runtime, "memory_records", "terms, term_keys") == [
        (["whale", "big spender"], ["whale", "bigspender"])
    ]
