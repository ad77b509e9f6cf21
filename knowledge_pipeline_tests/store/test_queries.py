from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import text

from knowledge_pipeline.store.queries import fetch, text_array

ECHO = text("SELECT CAST(:names AS text[]) AS names, cardinality(CAST(:names AS text[])) AS count, '5%' AS share")
NAMES = st.lists(st.text(st.sampled_from('a ,"\\{}é') | st.characters(codec="utf-8", exclude_characters="\0")))


def test_any_names_reach_the_store_as_they_are(runtime):
    @given(NAMES)
    @example(["NULL", "", 'a","hr', "a\\"])
    def come_back(names):
        with runtime.store.reading() as db:
            [row] = fetch(db, ECHO, {"names": text_array(names), "unused": 1})
        assert (row.names, row.count, row.share) == (names, len(names), "5%")

    come_back()
