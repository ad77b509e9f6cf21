from knowledge_pipeline.memory.derived import Synced
from knowledge_pipeline.memory.notes import MAX_TEXT
from knowledge_pipeline.sqltext.inventory import Column, Datatype, ForeignKey, Index, Inventory, Table
from knowledge_pipeline.upkeep.catalog_notes import catalog_drafts, outdated, update_notes
from knowledge_pipeline_tests.homes import texts


def sync(runtime, **options):
    runtime.directory.read("shop")
    with runtime.store.transaction() as db:
        return [update_notes(db, *state, runtime.now()) for state in outdated(db, ["shop"], **options).items()]


def test_a_table_gives_notes_on_its_columns_keys_comments_indexes_and_types():
    table = Table(
        "sales",
        "orders",
        (Column("id", "integer", nullable=False), Column("state", "state", comment="Set by\nthe shop.")),
        primary_key=("id",),
        foreign_keys=(ForeignKey(("id",), "sales", "carts", ("id",)),),
        indexes=(Index("by_state", ("state", "id"), unique=True),),
        datatypes=(Datatype("sales", "state", "enum ('open', 'paid')"),),
        comment="One row an order.",
    )
    drafts = catalog_drafts("shop", Inventory((table,)), [])
    assert [(draft.subjects[0].kind, draft.text) for draft in drafts] == [
        (
            "table",
            "Table sales.orders: columns id integer NOT NULL, state state. Primary key (id). "
            "Foreign key (id) references sales.carts (id).",
        ),
        ("table", "sales.orders: One row an order."),
        ("column", "sales.orders.state: Set by the shop."),
        ("index", "Unique index by_state on sales.orders: state, id."),
        ("datatype", "Datatype sales.state: enum ('open', 'paid')"),
    ]


def test_a_table_too_wide_for_one_note_loses_no_column():
    columns = tuple(Column(f"measure_{number}_x", "real") for number in range(1500))
    parts = texts(catalog_drafts("shop", Inventory((Table("", "wide", columns),)), []))
    assert all(len(part) <= MAX_TEXT and part.startswith("Table wide") for part in parts)
    assert all(column.name in " ".join(parts) for column in columns)


def test_only_what_changed_is_written_again(home, runtime):
    assert [sync(runtime), sync(runtime), sync(runtime, rebuild=True)] == [[Synced(created=3)], [], [Synced()]]
    home.database("shop", "ALTER TABLE customers ADD email TEXT; DROP INDEX orders_by_day")
    assert sync(runtime) == [Synced(created=1, superseded=1, withdrawn=1)]
    home.database("shop", "ALTER TABLE customers DROP email; CREATE INDEX orders_by_day ON orders (created_at)")
    assert sync(runtime) == [Synced(created=2, superseded=1)]
