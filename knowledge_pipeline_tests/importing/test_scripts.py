import pytest

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.importing import scripts
from knowledge_pipeline_tests.importing.files import listening, numbered


def read(script):
    account, said = listening()
    return [(entry.line, entry.sql) for entry in scripts.read_script(numbered(script), "postgres", account)], said


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT 'a;b', 'it''s;', \"c;d\" FROM t",
        "SELECT 'two;\nlines'",
        "SELECT E'it\\'s;' -- it's; not\nFROM t",
        "SELECT 1 /* it's;\nSELECT 2;\n*/ + 1",
        "CREATE FUNCTION f() RETURNS int AS $body$\nSELECT 1;\nSELECT 2;\n$body$ LANGUAGE sql",
        "SELECT a$b$c, $1 FROM t",
    ],
)
def test_a_semicolon_inside_a_quote_or_a_comment_ends_nothing(statement):
    found, said = read(f"-- it's first;\n{statement};;\nSELECT 3 -- last")
    assert (found, said) == ([(2, statement), (3 + statement.count("\n"), "SELECT 3")], [])


def test_a_clients_own_commands_end_a_statement():
    assert read("\\timing on\nSELECT 1\nGO\nSELECT 2\n\\g\n") == ([(2, "SELECT 1"), (4, "SELECT 2")], [])


def test_a_bad_statement_is_reported_with_its_line_and_those_after_it_are_read():
    found, said = read(
        "SELECT 'open FROM t;\nSELECT 'x';\nsome prose;\nSELECT * FROM {{ ref('t') }};\nSELECT 5; /* open"
    )
    assert found == [(2, "SELECT 'x'"), (5, "SELECT 5")]
    causes = ["1: The statement leaves", "3: No SQL statement", "4: The statement is a template", "5: The statement le"]
    assert all(complaint.startswith(f"line {cause}") for complaint, cause in zip(said, causes, strict=True))


def test_a_script_past_the_limit_is_refused():
    lines = enumerate(iter(lambda: "x" * 1_000_000, None))
    with pytest.raises(KnowledgeError, match="at most 50,000,000 characters"):
        list(scripts.read_script(lines, "postgres", listening()[0]))
