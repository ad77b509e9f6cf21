import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowledge_pipeline.sqltext.analysis import analyze
from knowledge_pipeline.sqltext.identifiers import quote, split_name
from knowledge_pipeline.sqltext.inventory import Column, Inventory, Table
from knowledge_pipeline.sqltext.tokens import tokenize
from knowledge_pipeline.warehouse.engines import all_engines

COLUMNS = tuple(Column(name, "text") for name in ("cityName", "cityname", "CITYNAME"))
TWINS = Inventory(
    (*(Table("public", name, COLUMNS) for name in ("Venue", "venue", "VENUE")), Table("Public", "venue", COLUMNS)),
    ("public",),
)


def read(sql, dialect, inventory):
    return [f"{table.qualified_name}.{column}" for table, column in analyze(sql, dialect, inventory).columns]


@pytest.mark.parametrize(
    ("dialect", "sql", "columns"),
    [
        ("postgres", "SELECT cityName FROM Venue", ["public.venue.cityname"]),
        ("postgres", 'SELECT "cityName" FROM "Venue"', ["public.Venue.cityName"]),
        ("postgres", 'SELECT v.cityName FROM "Public".Venue v', ["Public.venue.cityname"]),
        ("postgres", 'SELECT "Venue".cityname FROM "Venue", venue', ["public.Venue.cityname"]),
        ("postgres", 'SELECT venue.cityname FROM venue, "Venue"', ["public.venue.cityname"]),
        ("postgres", 'SELECT U&"cit\\0079Name" FROM venue', ["public.venue.cityName"]),
        ("snowflake", "select cityname from venue", ["public.VENUE.CITYNAME"]),
        ("snowflake", 'select "cityname" from "venue"', ["public.venue.cityname"]),
        ("clickhouse", "SELECT cityName FROM Venue", ["public.Venue.cityName"]),
        ("mysql", "SELECT `cityName` FROM VENUE", ["public.VENUE.cityName"]),
    ],
)
def test_names_that_differ_only_in_case_are_told_apart_as_the_engine_does(dialect, sql, columns):
    assert read(sql, dialect, TWINS) == columns


@pytest.mark.parametrize(
    ("dialect", "schema", "sql"),
    [
        ("snowflake", "db.src", "select DUR from DB.SRC.TRIP"),
        ("snowflake", "db.src", 'select "DUR" from "DB"."SRC"."TRIP"'),
        ("snowflake", "db.public", "select dur from db..trip"),
        ("bigquery", "my-cloud-1.src", "SELECT dur FROM `my-cloud-1.src.trip`"),
        ("bigquery", "my-cloud-1.src", "SELECT t.dur FROM `my-cloud-1`.src.trip t"),
        ("bigquery", "my-cloud-1.src", "SELECT dur FROM my-cloud-1.src.trip"),
        ("bigquery", "my-cloud-1.src", "SELECT dur FROM `src.trip`"),
        ("databricks", "db.src", "SELECT `DUR` FROM `db`.Src.`trip`"),
        ("redshift", "db.src", 'SELECT "DUR" FROM db.src.Trip'),
        ("tsql", "db.src", "SELECT TOP 5 [dur] FROM [db].[src].[Trip] WITH (NOLOCK)"),
        ("tsql", "db.src", "SELECT DISTINCT TOP (50) dur FROM src.trip"),
        ("tsql", "db.dbo", "SELECT dur FROM db..trip"),
    ],
)
def test_each_engines_quotes_and_three_part_names_lead_to_the_column_before_and_after_masking(dialect, schema, sql):
    tables = tuple(Table(each, "trip", (Column("dur", "int"),)) for each in (f"other.{schema.split('.')[1]}", schema))
    inventory = Inventory(tables, (f"{schema.split('.')[0]}.elsewhere",))

    assert read(sql, dialect, inventory) == [f"{schema}.trip.dur"]
    assert read(analyze(sql, dialect, inventory).masked, dialect, inventory) == [f"{schema}.trip.dur"]


names = st.text("aZ é.\"`[]'", min_size=1, max_size=6)


@given(st.sampled_from([engine.dialect for engine in all_engines()]), names)
def test_a_quoted_name_is_one_token_that_spells_it(dialect, name):
    assert [token.text for token in tokenize(quote(f"a{name}", dialect), dialect)] == [f"a{name}"]


@given(st.sampled_from(["postgres", "mysql", "tsql"]), st.lists(names, min_size=1, max_size=3))
def test_a_dotted_name_in_quotes_splits_into_its_parts(dialect, parts):
    assert split_name(".".join(quote(part, dialect) for part in parts)) == [(part, True) for part in parts]
