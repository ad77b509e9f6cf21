import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date
from decimal import Decimal
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.demo import script
from knowledge_pipeline.demo.home import QUESTIONS
from knowledge_pipeline.demo.shop import build_shop, sales
from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.evaluation.questions import GradedQuestion, load_questions
from knowledge_pipeline.importing.questions import read_expectations


@pytest.fixture
def load(tmp_path):
    def loaded(content):
        (tmp_path / "questions").write_text(content)
        return load_questions(tmp_path / "questions")

    return loaded


@pytest.mark.parametrize(
    "content",
    [
        "question,answer\nTotal?,1234.50\nCount?,1250\n",
        '\ufeffOur questions\n\nQuestion,Expected Answer\n\nTotal?,"$1,234.50"\n,\nCount?,"1,250"\n',
        "question;answer\r\nTotal?;1.234,50 €\r\nCount?;1.250\r\n",
        "question\tanswer\nTotal?\t1\u00a0234,50\nCount?\t1 250\n",
        '{"question": "Total?", "answer": 1234.5}\n{"question": "Count?", "answer": "1250"}\n',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, content):
    assert [(q.text, q.answer) for q in load(content)] == [("Total?", Decimal("1234.5")), ("Count?", 1250)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "holds no question"),
        ("question,answer\nTotal?,1\nCount?,\n", "line 3: It has no `answer`"),
        ("question,answer\n,1\n", "line 2: It has no `question`"),
        ('question,answer\nCount?,"1,250"\n', "line 2: `1,250` may be 1250 or 1.250"),
        ("question,answer\nWhen?,01/02/2024\n", "may be 2024-01-02 or 2024-02-01"),
        ("question,answer,tolerance\nWhere?,West,1\n", "`tolerance` is a number"),
        ('{"question": "Which?", "answer": ["a"]}\n', "must be text"),
        ("ask,tell\nTotal?,1\n", "a column `question`"),
        ("question,answer\n" + "Total?,1\n" * 1001, "over 1,000 questions"),
    ],
    ids=range(9),
)
def test_a_fault_refuses_the_whole_file_and_is_named(load, content, said):
    with pytest.raises(KnowledgeError, match=said):
        load(content)


@pytest.mark.parametrize(
    ("expected", "tolerance", "right", "wrong"),
    [
        ("1234.50", "", ["1234.5", "$1,234.50", "1234.504 dollars"], ["1234.51", "123450", "-1234.5", "1 or 1234.5"]),
        ("-5", "", ["-$5", "\u22125.0"], ["5", "none"]),
        ("200", "1%", ["198", "202"], ["197.9"]),
        ("0.25", "0.1", [".3"], ["0.36"]),
        ("New York", "", ["new york.", '"New York"'], ["York", "New York or Boston"]),
        ("2024-01-31", "", ["2024-01-31", "January 31, 2024"], ["2024", "2024-01-30"]),
        ("31.01.2024", "", ["2024-01-31", "2024-01-31 00:00:00"], ["31"]),
        ("2024/02/01", "", ["2024-02-01", "1 Feb 2024"], ["2024-01-02", "01/02/2024"]),
        ("\uff11\uff12.5-", "", ["-12.5"], ["12.5"]),
    ],
)
def test_an_answer_is_right_if_it_rounds_to_the_known_one_or_has_its_words(load, expected, tolerance, right, wrong):
    [question] = load(f"question,answer,tolerance\nWhat?,{expected},{tolerance}\n")
    assert [answer for answer in right + wrong if question.accepts(answer)] == right


@given(st.decimals(-(10**12), 10**12, places=2), st.text(max_size=200))
def test_a_number_is_accepted_in_any_usual_spelling_and_no_text_breaks_the_grader(number, noise):
    question = GradedQuestion(1, "What?", number, Decimal("0.005"))
    assert question.accepts(f"{number:,.2f}") and question.accepts(f"${number:.3f}")
    assert not question.accepts(f"{number + Decimal('0.01')} {noise}")


def test_the_demos_answers_are_those_of_the_orders_as_they_happened(tmp_path):
    orders = build_shop(tmp_path / "shop.db")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        stored = db.execute("SELECT status, region FROM orders JOIN customers USING (customer_id) ORDER BY order_id")
        real = [(order, *row) for order, row in zip(orders, stored, strict=True) if not order.is_test]
        regions, signed_up = zip(*db.execute("SELECT region, signed_up_on FROM customers"), strict=True)
        [[kettle]] = db.execute("SELECT list_price FROM products WHERE name = 'Kettle'")
    (largest, most), (_, next_most) = Counter(regions).most_common(2)
    computed = [
        sales(orders, 2024, 1),
        sum(order.placed.date() == date(2024, 2, 13) for order, *_ in real),
        fmean(order.cents for order, *_ in real if order.placed.month == 4) / 100,
        sum(order.cents for order, _, region in real if region == "West") / 100,
        sum(status == 3 for _, status, _ in real),
        kettle / 100,
        regions.count("North"),
        largest if most > next_most else "a tie",
        sum(day.startswith("2023-03") for day in signed_up),
        max(signed_up),
    ]
    pairs = zip(load_questions(QUESTIONS), computed, strict=True)
    assert [(question.text, answer) for question, answer in pairs if not question.accepts(str(answer))] == []


def test_the_notes_that_the_demos_questions_need_are_ones_that_the_demo_captures():
    captured = " ".join(insight["insight_text"] for insight in script.CORRECTIONS + script.WAITING)
    needs = read_expectations(QUESTIONS)
    assert len(needs) == 6 and all(phrase in captured for expected in needs for phrase in expected.notes)
