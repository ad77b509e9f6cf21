import pytest

from knowledge_pipeline.advice.suggestions import suggest
from knowledge_pipeline.sqltext.analysis import terms_of
from knowledge_pipeline.sqltext.inventory import Column, ForeignKey, Inventory, Table
from knowledge_pipeline.warehouse.failures import classify


def table(name, columns, **keys):
    declared = tuple(Column(*column.split(":")) for column in columns.split())
    return Table("", name, declared, foreign_keys=tuple(ForeignKey((c,), "", to, ("id",)) for c, to in keys.items()))


SHOP = Inventory(
    (
        table("customers", "id:int name:text Region:text SignupDate:date"),
        table("orders", "id:int buyer:int created_at:timestamp amount:int status:text", buyer="customers"),
        table("line_items", "parent:int sku:text quantity:int", parent="orders"),
        table("tags", "label:text"),
    )
)


def first(sql, error, inventory=SHOP, **learned):
    return suggest(terms_of(sql, "sqlite", inventory), classify(error), inventory, learned)[:1]


@pytest.mark.parametrize(
    ("sql", "unknown", "meant"),
    [
        ("SELECT ammount FROM orders WHERE amount > 5", "ammount", "amount"),
        ("SELECT signup_date FROM customers", "signup_date", "SignupDate"),
        ("SELECT order_date FROM orders", "order_date", "created_at"),
        ("SELECT sum(total) FROM orders", "total", "amount"),
        ("SELECT 1 FROM line_items JOIN orders o ON o.pk = parent WHERE id = 1", "o.pk", "id"),
        ("SELECT qty FROM line_items", "qty", "quantity"),
        ("SELECT customer_name FROM orders", "customer_name", "name"),
        ("SELECT customer FROM customers", "customer", "name"),
        ("SELECT name FROM orders o JOIN customers c ON o.customer_id = c.id", "o.customer_id", "buyer"),
    ],
)
def test_a_column_is_suggested_by_its_spelling_meaning_type_and_keys(sql, unknown, meant):
    assert first(sql, f"no such column: {unknown}") == [meant]


@pytest.mark.parametrize(
    ("sql", "unknown", "meant"),
    [
        ("SELECT * FROM tgas", "tgas", "tags"),
        ("SELECT * FROM main.LineItem", "main.LineItem", "line_items"),
        ("SELECT sum(amount) FROM sales", "sales", "orders"),
        ("SELECT count(*) FROM regions", "regions", "customers"),
        ("SELECT sku FROM orders JOIN order_lines ON 1", "order_lines", "line_items"),
    ],
)
def test_a_table_is_suggested_by_its_spelling_and_by_the_columns_wanted_of_it(sql, unknown, meant):
    assert first(sql, f"no such table: {unknown}") == [meant]


def test_a_learned_name_leads_unless_the_catalog_has_lost_it():
    sql, error = "SELECT * FROM order_lines", "no such table: order_lines"
    assert first(sql, error, tags=1) == ["tags"]
    assert first(sql, error, gone=9) == first(sql, error) != ["tags"]


def test_the_name_is_found_in_a_catalog_too_large_to_weigh_whole():
    columns = " ".join(f"measure_{number}:int" for number in range(2000))
    tables = [table(f"fact_{number}", "id:int") for number in range(2000)]
    large = Inventory((*tables, table("invoices", f"{columns} due_date:date")))
    assert first("SELECT * FROM invoice", "no such table: invoice", large) == ["invoices"]
    assert first("SELECT duedate FROM invoices", "no such column: duedate", large) == ["due_date"]


def test_nothing_is_suggested_for_another_error_or_from_an_empty_catalog():
    assert first("SELECT nvl(id) FROM orders", "no such function: nvl") == []
    assert first("SELECT id FROM orders", "no such table: orders", Inventory()) == []
