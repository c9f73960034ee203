import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st

from mammostyle.datasets.spreadsheet import read_table, write_csv


def test_formulas_become_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "@A1", " +x", "-a.png", -2.5, "-3", None, "Zürich"]
    write_csv(tmp_path / "t.csv", [{"=h": cell, "n": 1, "x": 2} for cell in cells], ["=h", "n"])
    assert (tmp_path / "t.csv").read_text(encoding="utf-8").splitlines() == [
        "'=h,n",
        "'=1+1,1",
        "'@A1,1",
        "' +x,1",
        "'-a.png,1",
        "-2.5,1",
        "-3,1",
        ",1",
        "Zürich,1",
    ]


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.text("=+-@'\",;\t\n 01aé").map(str.strip), max_size=8))
def test_what_is_written_is_read_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    rows = [{"file": "a", "note": cell} for cell in cells]
    write_csv(path, rows, ["file", "note"])
    assert [row.cells for row in read_table(path, ["file"])] == rows


def test_a_workbook_reads_as_it_looks_also_where_a_formula_failed(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["file", "split", "n"], ["a", "#REF!", 7.0], [], ["007", None, 0.07]):
        workbook.active.append(row)
    workbook.save(tmp_path / "t.xlsx")
    rows = read_table(tmp_path / "t.xlsx", ["file"])
    assert [(row.number, *row.cells.values()) for row in rows] == [
        (2, "a", "#REF!", "7"),
        (4, "007", "", "0.07"),
    ]
