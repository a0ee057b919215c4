import numpy as np
import pytest

from bornbench.errors import InputError
from bornbench.formats.tables import read_table

ROWS = [[1, 2, 0.5], [2, 3, -1.5], [3, 1, 2]]


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", " ", ", ", "   "])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("title", ["", "My run of May", "# a comment"])
@pytest.mark.parametrize("header", [None, ["i", "j", "w"]])
def test_layout_changes_nothing(separator, ending, title, header):
    mark = "." if "," in separator else ","
    rows = [separator.join(str(cell).replace(".", mark) for cell in row) for row in ROWS]
    lines = [title, separator.join(header or []), rows[0], separator * 2, *rows[1:], ""]
    table = read_table(ending.join(lines).encode("utf-8-sig"))
    assert table.cells.to_numpy().tolist() == ROWS
    assert table.cells.index.tolist() == [3, 5, 6]
    assert (table.header, table.preamble) == (header, [title] if title else [])


def test_a_row_of_another_width_above_is_left_to_the_caller():
    assert read_table(b"3 2\n1 2 0.5\n2 3 1\n").preamble == ["3 2"]


def test_text_columns_keep_their_leading_zeros():
    table = read_table(b"011: 25\n001: 3\n", as_text=lambda cells: len(cells[0]) == 3)
    assert table.cells.to_numpy().tolist() == [["011", 25], ["001", 3]]


def test_text_columns_keep_names_that_look_missing():
    table = read_table(b"None,1\n\nNA,2\n", False, lambda cells: "None" in cells)
    assert table.cells.to_numpy().tolist() == [["None", 1], ["NA", 2]]


def test_a_row_of_nan_is_not_blank():
    assert read_table(b"1,2\n,\nnan,NaN\n3,4\n\n").cells.index.tolist() == [1, 3, 4]


def test_a_spreadsheets_error_is_a_missing_cell_and_no_comment():
    cells = read_table(b"x,y,u\n#N/A,2,1\n1,3,4 # fine\n").cells.to_numpy()
    np.testing.assert_array_equal(cells, [[np.nan, 2, 1], [1, 3, 4]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n\n", "no rows"),
        (b'3 5\n7 2\n"nan', "not a text table"),
        (b"1,2\n1,2,3\n1,2\n2,3\n", "line 2 has more"),
        (b"1,2\n1,2,3,4,5\n1,2\n2,3\n", "line 2 has more"),
        ("1,2\n".encode("utf-16"), "UTF-8"),
        (b"1,2\n\n1,x\n2,3\n", "line 3, column 2: 'x' is not a number"),
    ],
)
def test_bad_tables_are_refused_with_the_line(content, message):
    with pytest.raises(InputError, match=message):
        read_table(content).numbers(1)


def test_thousands_are_not_taken_for_decimals():
    with pytest.raises(InputError, match=r"line 1, column 2: '1,000' may be in thousands"):
        read_table(b'1,"1,000"\n2,1.5\n').numbers(1)
