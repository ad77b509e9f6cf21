import pytest
from openpyxl import Workbook

from knowledge_pipeline.errors import KnowledgeError
from knowledge_pipeline.importing.documents.spreadsheets import read_csv, read_workbook
from knowledge_pipeline_tests.importing.documents.catalog import document, filed
from knowledge_pipeline_tests.importing.files import numbered

NOTES = [
    ("orders.amount: In cents", "orders.amount"),
    ("orders.status: 3 is refunded", "orders.status"),
    ("refunds.amount: Negative", "refunds.amount"),
]


def read(content, name="dictionary.csv"):
    read_csv(found := document(name), numbered(content.replace("/", "\n")))
    return found


@pytest.mark.parametrize(
    "content",
    [
        "Table,Field,Description,,/orders,amount,In cents,,/orders,status,3 is refunded,,/refunds,amount,Negative,,",
        'The "Q1" list/;;/TABLE_NAME;COLUMN_NAME;COMMENT/ORDERS;AMOUNT;In cents/'
        ";STATUS;3 is refunded/;;/refunds;amount;Negative",
        "Model\tName\tData Type\tBusiness Definition/orders/\tamount\ttext\tIn cents/\tstatus\tint\t3 is refunded/"
        "\tid\tint\tTBD/refunds\tamount\tint\tNegative",
        "Column,Meaning/orders.amount,In cents/sales.orders.status,3 is/,refunded/refunds.amount,Negative",
        "Table: orders/Attribute,Desc/amount,In cents/status,3 is refunded//Refunds/Attribute,Desc/amount,Negative",
        "Field Name*,Description (short)/orders,/amount,In cents/id,/status,3 is refunded/refunds,/amount,Negative",
        "Dataset,Table,Column,Notes/sales,orders,amount,In cents/,,status,3 is refunded/,refunds,amount,Negative",
        "表名,字段名,说明/orders,amount,In cents/同上,status,3 is refunded/refunds,amount,Negative",
    ],
)
def test_a_dictionary_as_people_keep_it_gives_the_same_notes(content):
    found = read(content)
    assert (filed(found), found.remarks, found.faults) == (NOTES, [], [])


def test_a_table_a_field_of_a_struct_and_other_telling_columns_are_read():
    found = read("Table,Column,Description,Unit,Owner/orders,,One a sale,,/,amount,Paid,cents,Ana/,pickup.area,Zone,,")
    assert filed(found) == [
        ("orders: One a sale", "orders"),
        ("orders.amount: Paid. Unit: cents", "orders.amount"),
        ("orders.pickup: Its field area: Zone", "orders.pickup"),
    ]


def test_a_file_named_for_its_table_needs_no_column_for_it_and_a_glossary_gives_terms():
    assert filed(read("Name,Description/amount,Negative", "Refunds.csv")) == NOTES[2:]
    [term] = read("Metric,Definition,Synonyms/Net sales,Sum of orders.amount,NS; turnover").drafts
    assert (term.terms, [subject.name for subject in term.subjects]) == (("Net sales", "NS", "turnover"), ["amount"])


def test_a_sheet_of_notes_with_their_subjects_is_read_as_it_is():
    found = read(
        "text,subjects,terms/Both are in cents.,orders.amount; refunds.amount,/A sale is one of them.,orders,Sale"
    )
    assert filed(found) == [
        ("Both are in cents.", "orders.amount refunds.amount"),
        ("A sale is one of them.", "orders"),
    ]
    assert found.drafts[1].terms == ("Sale",)


def test_a_row_is_never_filed_on_another_table_than_its_own():
    found = read("orders/Column,Description/amount,In cents//invoices/Column,Description/status,Sent or not")
    assert filed(found) == NOTES[:1]
    assert found.remarks == ["line 7: Nothing is named `invoices.status`."]
    bare = "Column,Description/status,3 is refunded"
    assert (filed(read(bare, "invoices.csv")), filed(read(bare, "data dictionary.csv"))) == ([], NOTES[1:2])


def test_a_row_that_cannot_be_read_is_a_fault_and_the_others_are_read():
    found = read('Table,Column,Description/orders,id,One, two/orders,status,"Open/orders,amount,In cents')
    assert (filed(found), [fault[:6] for fault in found.faults]) == (NOTES[:1], ["line 2", "line 3"])
    with pytest.raises(KnowledgeError, match="header"):
        read("id,amount/1,200")


def test_each_visible_sheet_of_a_workbook_is_read(tmp_path):
    book = Workbook()
    book.active.append(["Our data dictionary"])
    sheets = {
        "Sales": [
            ["Reviewed in May"],
            [],
            [None, "Table", "Column", "Description"],
            [None, "orders", "amount", "In cents"],
        ],
        "Refunds": [["Field", "Description"], ["amount", "Negative", None, "ask Ana"]],
        "Old": [["Table", "Column", "Description"], ["orders", "amount", "In dollars"]],
    }
    sheets["Sales"].append([None, None, "status", "3 is\nrefunded"])
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book["Sales"].merge_cells("B4:B5")
    book["Old"].sheet_state = "hidden"
    book.save(file := tmp_path / "book.xlsx")
    read_workbook(found := document("book.xlsx"), file)
    assert filed(found) == NOTES
    assert [draft.origin for draft in found.drafts] == [
        "book.xlsx[Sales]:4",
        "book.xlsx[Sales]:5",
        "book.xlsx[Refunds]:2",
    ]
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(KnowledgeError, match="damaged"):
        read_workbook(document("book.xlsx"), file)
