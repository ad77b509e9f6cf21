from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.web.rendering import compared, prose, revealed

TEXTS = st.text("ab \n", max_size=30)


@given(TEXTS, TEXTS)
def test_a_comparison_gives_back_both_texts_whole(before, after):
    runs = compared(before, after)
    assert ("".join(old for _, old, _ in runs), "".join(new for _, _, new in runs)) == (before, after)


def test_a_message_is_escaped_inside_and_outside_its_backticks():
    assert prose("<b> `<i>` `") == "&lt;b&gt; <code>&lt;i&gt;</code> `"


def test_a_reviewer_sees_characters_that_would_hide_or_reorder_text():
    assert revealed("safe\u202e\U000e0041 é 😀") == "safe[U+202E][U+E0041] é 😀"
