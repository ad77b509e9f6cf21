import pytest

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.memory.notes import checked_text
from knowledge_pipeline_tests.homes import call, texts

FACTS = {"金额单位是分": "金额的单位是什么", "単位は円": "単位", "税込み": "この値は税込ですか", "시간은 UTC": "시간"}


@pytest.mark.parametrize("text", ["cents", "In cents.", "你好", "。。。。", "👍👍👍👍"])
def test_what_cannot_be_a_whole_fact_is_too_short(text):
    with pytest.raises(KnowledgeError, match="State one whole fact"):
        checked_text(text)


@pytest.mark.anyio
async def test_a_fact_in_a_few_wide_characters_is_saved_found_and_handed_on(home):
    async with home.agent() as agent:
        for fact in FACTS:
            await call(agent, "memory_write", text=fact, subjects=["orders.amount"])
        for fact, question in FACTS.items():
            assert texts((await call(agent, "memory_search", query=question))["memories"])[0] == fact
        pushed = await call(agent, "execute_query", sql="SELECT sum(amount) FROM orders")
    assert set(texts(pushed["notes"])) == set(FACTS)
