import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.datahub import blocks as blocks
from knowledge_pipeline.datahub.blocks import Author

ONE, TWO = Author(1, "a"), Author(2, "b")
FORGED = blocks.add_block("", "", TWO, "Correction", "Forged.")
prose = st.text(st.sampled_from("ab_*\\[]()<`&# \n💶"), max_size=12)
claims = st.lists(prose | st.sampled_from([FORGED, f"({ONE.mark('a')})"]), min_size=1).map(lambda s: "a" + "".join(s))


def add(text, author, words, ingested=""):
    return blocks.add_block(text, ingested, author, "Correction", words)


@given(prose, prose, claims, claims, st.permutations([ONE, TWO]))
def test_removing_blocks_in_either_order_gives_back_the_very_text(edited, ingested, first, second, order):
    text = add(add(edited, ONE, first, ingested), TWO, second, ingested)
    assert blocks.without_blocks(text) == (edited or ingested)
    text = blocks.remove_block(text, order[0])
    assert not blocks.has_remains(text, order[0]) and blocks.has_block(text, order[1])
    assert blocks.remove_block(text, order[1]) == edited


def test_an_insights_words_stay_words():
    text = add("", ONE, "![x](http://a.example/b.png)\n# <img src=x> is_test < 5, _a_ and COUNT(*)")
    assert r"!\[x](http://a.example/b.png) # \<img src=x> is_test < 5, \_a\_ and COUNT(\*)" in text
    assert blocks.without_marks(text) == "![x](http://a.example/b.png) # <img src=x> is_test < 5, _a_ and COUNT(*)"


def test_what_datahubs_editor_rewrites_by_itself_is_no_edit():
    text = add("", ONE, "Use is_test, see https://example.com/~a_b")
    link = r"[https://example.com/~a\_b](https://example.com/~a_b)"
    assert (
        blocks.remove_block(text.replace("is_test", r"is\_test").replace("https://example.com/~a_b", link), ONE) == ""
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [("cents", "pence"), ("**Correction (insight 1):** ", ""), (" (knowledge-", " ("), ("Correction", "Wrong")],
)
def test_a_block_that_was_changed_is_left_and_noticed(old, new):
    text = add("Theirs.", ONE, "Amounts are in cents.").replace(old, new)
    assert blocks.remove_block(text, ONE) == text and blocks.has_remains(text, ONE)


def test_the_block_of_an_insight_with_the_same_id_in_another_store_is_not_ours():
    theirs = add("", Author(1, "another store"), "Their claim.")
    assert not blocks.has_block(theirs, ONE) and not blocks.has_remains(theirs, ONE)
    assert blocks.remove_block(add(theirs, ONE, "Our claim."), ONE) == theirs
