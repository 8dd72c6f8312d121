"""Text tables of points, as NumPy, pandas, R, spreadsheets and CloudCompare write them.

`np.loadtxt` parses the rows. A table whose columns could be meant in two ways is refused.
"""

import re
import zipfile

import numpy as np

from fourd_core.errors import InputError, reading
from fourd_core.formats.images import File, check_bytes
from fourd_core.geometry.mesh import Points

TABLE_SUFFIXES = {".xyz", ".csv", ".tsv", ".txt", ".asc", ".pts"}
COMMENT_MARKS = ("#", "//", "%")
NUMBER = re.compile(r"[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
UNIT = re.compile(r"[(\[]\w+[)\]]")
THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
NAME_THE_COLUMNS = "name every column in the first row, with x, y and z among them"


def read_table(file: File) -> tuple[Points, np.ndarray | None]:
    """The columns named x, y and z, or else the first three after a row number; and the frame column, if any."""
    if not check_bytes(file):
        return np.empty((0, 3)), None
    with reading(file, "a table of points in UTF-8", ValueError, zipfile.BadZipFile):
        header, cells = _header_and_cells(file.read_text(encoding="utf-8-sig"))
        if not cells.size:
            return np.empty((0, 3)), None
        if len(header) < cells.shape[1] > 3 and _counts_rows(cells[:, 0]):
            cells = cells[:, 1:]
        if header and len(header) != cells.shape[1]:
            raise InputError(f"{file} has {len(header)} names for {cells.shape[1]} columns: {NAME_THE_COLUMNS}.")
        if not header and cells.shape[1] > 3 and _may_start_with_label(_numbers(cells[:, :4])):
            raise InputError(f"{file} starts with a column that may be an index or a time: {NAME_THE_COLUMNS}.")
        columns = [_axis_column(header, axis, file) for axis in "xyz"] if header else [0, 1, 2]
        frames = [column for column in _columns_named(header, "frame") if NUMBER.fullmatch(cells[0, column])]
        return _numbers(cells[:, columns]), _numbers(cells[:, frames[0]]) if frames else None


def _header_and_cells(text: str) -> tuple[list[str], np.ndarray]:
    """Titles, units and a point count may precede the data. The header names the axes, and may be a comment."""
    lines = [line.strip(" ") for line in text.splitlines() if line.strip(' \t,;"')]
    comments = [line.lstrip("#/% ") for line in lines if line.startswith(COMMENT_MARKS)]
    lines = [line for line in lines if not line.startswith(COMMENT_MARKS)]
    if lines and re.fullmatch(r"\W?0\W1\W2(\W\d)*", lines[0]):  # What pandas calls columns that have no names.
        del lines[0]
    rows = ((index, mark) for index, line in enumerate(lines) for mark in (";", "\t", ",", None) if _is_row(line, mark))
    start, delimiter = next(rows, (len(lines), None))
    if start == len(lines):
        if any(character.isdigit() for line in lines[1:] for character in line):
            raise ValueError("no row has three numbers")
        return [], np.empty((0, 3), str)
    try:
        cells = np.strings.strip(np.loadtxt(lines[start:], str, None, delimiter, quotechar='"', ndmin=2))
    except ValueError as error:  # NumPy's message ends with advice for programmers.
        raise ValueError(str(error).partition(";")[0]) from error
    titles = [_split(line, delimiter) for line in lines[:start]]
    titles += [row for line in comments if len(row := _split(line, delimiter)) == cells.shape[1]]
    named = (row for row in titles if len({i for axis in "xyz" for i in _columns_named(row, axis)}) > 1)
    header, filled = next(named, []), np.flatnonzero((cells != "").any(axis=0))[-1] + 1
    return header, cells[:, : max(len(header), filled)]


def _split(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip(' \t"') for cell in UNIT.sub("", line).rstrip(",;\t").split(delimiter)]


def _is_row(line: str, delimiter: str | None) -> bool:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in _split(line, delimiter)) >= 3


def _numbers(cells: np.ndarray) -> np.ndarray:
    """A comma is a decimal mark, unless it could separate thousands. An empty cell is NaN, as is R's NA."""
    if (commas := np.strings.find(cells, ",") >= 0).any():
        has_points = (np.strings.find(cells, ".") >= 0).any()
        if has_points or (not commas.all() and all(map(THOUSANDS.fullmatch, cells[commas]))):
            raise ValueError(f"a mark in {max(cells[commas], key=len)} may separate thousands: save it without")
        cells = np.strings.replace(cells, ",", ".")
    return np.array(np.where(np.isin(cells, ["", "NA"]), "nan", cells).tolist(), float)


def _counts_rows(column: np.ndarray) -> bool:
    return len(column) > 1 and any(np.array_equal(column, np.arange(n, n + len(column)).astype(str)) for n in (0, 1))


def _may_start_with_label(values: np.ndarray) -> bool:
    """Whether the first of four columns is constant, or only rises, or is whole numbers before fractional ones."""
    values = values[np.isfinite(values).all(axis=1) & values[:, :3].any(axis=1)]
    steps, fractional = np.diff(values[:, 0]), (values % 1 > 0).any(axis=0)
    ordered = len(steps) > 5 and (not steps.any() or (steps > 0).all())
    return bool(ordered or (len(steps) > 0 and not fractional[0] and fractional[1:].all()))


def _columns_named(header: list[str], name: str) -> list[int]:
    """Those named just `name`; or else starting with that word, as x_m does; or else holding it, as posX does."""
    words = [[word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", cell)] for cell in header]
    return (
        [column for column, each in enumerate(words) if each == [name]][:1]
        or [column for column, each in enumerate(words) if each[:1] == [name]]
        or [column for column, each in enumerate(words) if name in each]
    )


def _axis_column(header: list[str], axis: str, file: File) -> int:
    if not (columns := _columns_named(header, axis)):
        raise InputError(f"{file} has no column named {axis}.")
    if len(columns) > 1:
        names = " and ".join(header[column] for column in columns)
        raise InputError(f"{file} has the columns {names}: name the one to use {axis}.")
    return columns[0]
