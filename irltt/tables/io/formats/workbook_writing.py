"""Write into a copy of the user's workbook, by changing the XML of one sheet and copying every other part.

openpyxl cannot do this: a workbook that it loads and saves loses the results of its formulas, and its shapes.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import openpyxl
from lxml import etree
from lxml.etree import _Element as Element
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.packaging.relationship import get_rels_path
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHEET_MAIN_NS, XLSM, XLSX, XML_NS

from irltt.errors import InputError
from irltt.tables.io.formats.edits import Cells, Edits, Value
from irltt.tables.io.formats.grid import Grid
from irltt.tables.io.formats.items import Row
from irltt.tables.io.formats.workbook import FORMULA, Workbook

MAX_CELL, MAX_ROWS = 32_767, 1_048_576  # Excel's limits

_X = f"{{{SHEET_MAIN_NS}}}"
_YES_OR_NO = '"yes,no"'
# Excel refuses a sheet whose elements are in another order. Those that are not listed come later.
_ORDER = """sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetCalcPr sheetProtection protectedRanges
    scenarios autoFilter sortState dataConsolidate customSheetViews mergeCells phoneticPr conditionalFormatting
    dataValidations""".split()
_ANCHORED = "mergeCells conditionalFormatting dataValidations hyperlinks drawing legacyDrawing tableParts".split()

Parts = dict[str, bytes]


def check_fits(rows: Iterable[Row]) -> None:
    """Refuse a CSV file that a workbook cannot hold whole."""
    for number, row in enumerate(rows, 1):
        if number > MAX_ROWS:
            raise InputError(f"{row.place}: a workbook holds only {MAX_ROWS:,} rows; write a .csv file")
        _check_cells(row, row.cells)


def _check_cells(row: Row, cells: Iterable[object]) -> None:
    for cell in cells:
        if isinstance(cell, str) and (size := len(cell.encode("utf-16-le")) // 2) > MAX_CELL:
            problem = f"the cell {cell[:20]!r} has {size:,} characters, and a workbook holds only {MAX_CELL:,}"
            raise InputError(f"{row.place}: {problem}; write a .csv file")


def write_workbook(path: Path, suffix: str, grid: Grid, edits: Edits, comment: str = "") -> None:
    """Write the user's workbook with the edits, or a new one for a CSV file. `comment` is that of the zip archive."""
    source = grid.file if isinstance(grid.file, Workbook) else None
    with zipfile.ZipFile(io.BytesIO(source.data if source else _empty_workbook())) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = source.part if source else "xl/worksheets/sheet1.xml"
    sheet = _Worksheet(parts, name)
    if source:
        sheet.edit(grid, edits)
        sheet.remove_columns(edits.removed, grid.file.hidden)
    else:
        sheet.fill(grid, edits)
    if edits.added:
        sheet.furnish(grid.width, edits)
    sheet.save()
    if suffix == ".xlsx":
        _drop_macros(parts)
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = comment.encode()
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def _drop_macros(parts: Parts) -> None:
    """Excel refuses an .xlsx file that has the macros, or the content type, of an .xlsm."""
    for name in [name for name in parts if "vbaProject" in name]:
        del parts[name]
    for name in parts.keys() & {"[Content_Types].xml", "xl/_rels/workbook.xml.rels"}:
        parts[name] = re.sub(rb"<[^<>]*vbaProject[^<>]*>", b"", parts[name]).replace(XLSM.encode(), XLSX.encode())


def _empty_workbook() -> bytes:
    openpyxl.Workbook().save(buffer := io.BytesIO())
    return buffer.getvalue()


def _parsed(content: bytes) -> Element:
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False, huge_tree=True))


class _Worksheet:
    """The XML of one sheet, and of the tables on it. Columns are counted from 0, and rows from 1."""

    def __init__(self, parts: Parts, name: str) -> None:
        self.parts, self.name, self.root, self.header = parts, name, _parsed(parts[name]), 1
        self.data = self.root.find(f"{_X}sheetData")
        self.rows: dict[int, Element] = {}
        number = 0
        for row in self.data:
            number = int(row.get("r", number + 1))
            self.rows[number] = row
        links = _parsed(parts[get_rels_path(name)]) if get_rels_path(name) in parts else []
        targets = (link.get("Target") for link in links if link.get("Type").endswith("/table"))
        paths = (posixpath.normpath(posixpath.join("/", posixpath.dirname(name), target))[1:] for target in targets)
        self.tables = {path: _parsed(parts[path]) for path in paths}

    def fill(self, grid: Grid, edits: Edits) -> None:
        for number, (row, new) in enumerate(edits.by_row(grid), 1):
            self.rows[number] = etree.SubElement(self.data, f"{_X}row", r=str(number))
            self.header = number if row.number == grid.header.number else self.header
            self._put(row, number, dict(enumerate(edits.applied(grid, row, row.cells, new))))

    def edit(self, grid: Grid, edits: Edits) -> None:
        self.header = grid.header.number
        for row, new in edits.by_row(grid):
            if new:
                self._put(row, row.number, new)

    @cached_property
    def _merged(self) -> dict[tuple[int, int], str]:
        """The area of each merged cell whose text would not show, or would be another row's too."""
        areas = (CellRange(each.get("ref")) for each in self.root.iter(f"{_X}mergeCell"))
        return {
            (row, column): area.coord
            for area in areas
            for row in self.rows.keys() & range(area.min_row, area.max_row + 1)
            for column in range(area.min_col + (area.min_row == area.max_row), area.max_col + 1)
        }

    def _cells(self, number: int) -> dict[int, Element]:
        cells, column = {}, -1
        for cell in self.rows[number].iter(f"{_X}c"):
            column = coordinate_to_tuple(cell.get("r"))[1] - 1 if cell.get("r") else column + 1
            cells[column] = cell
        return cells

    def _set_cells(self, number: int, cells: dict[int, Element]) -> None:
        for column, cell in cells.items():
            cell.set("r", f"{get_column_letter(column + 1)}{number}")
        self.rows[number][:] = [cells[column] for column in sorted(cells)]
        self.rows[number].attrib.pop("spans", None)

    def _put(self, row: Row, number: int, new: Cells) -> None:
        _check_cells(row, new.values())
        cells = self._cells(number)
        looks = {"s": cells[max(cells)].get("s", "0")} if cells and number == self.header else {}
        for column, value in new.items():
            if column in cells and cells[column].find(f"{_X}f") is not None:
                place = f"{get_column_letter(column + 1)}{number}"
                raise InputError(f"{row.place}: the formula in {place} would be written over; empty that cell")
            if value != "" and (area := self._merged.get((number, column + 1))):
                raise InputError(f"{row.place}: a text cannot go into the merged cells {area}; unmerge them")
            if column in cells or value != "":
                _set_value(cells.setdefault(column, etree.Element(f"{_X}c", looks)), value)
        self._set_cells(number, cells)

    def furnish(self, first: int, edits: Edits) -> None:
        """Make the new columns sort and filter with their rows, under a header that stays in view."""
        last, bottom = first + len(edits.added), max(self.rows)
        for table in self.tables.values():
            _, top, right, _ = range_boundaries(table.get("ref"))
            if (top, right) == (self.header, first):
                _extend_table(table, edits.added)
        if not self.tables:  # a sheet's filter may not overlap a table's
            self._filter_up_to(last, bottom)
        self._show(first + 1, last)
        view = self.root.find(f"{_X}sheetViews/{_X}sheetView")
        if view is not None and view.find(f"{_X}pane") is None:
            split = {"ySplit": str(self.header), "topLeftCell": f"A{self.header + 1}", "activePane": "bottomLeft"}
            view.insert(0, etree.Element(f"{_X}pane", split, state="frozen"))
        if edits.yes_or_no is not None:
            letter, choices = get_column_letter(edits.yes_or_no + 1), self._child("dataValidations")
            area = f"{letter}{self.header + 1}:{letter}{bottom}"
            choice = etree.SubElement(choices, f"{_X}dataValidation", type="list", allowBlank="1", sqref=area)
            etree.SubElement(choice, f"{_X}formula1").text = _YES_OR_NO
            choices.set("count", str(len(choices)))

    def _filter_up_to(self, last: int, bottom: int) -> None:
        """A filter's conditions count their columns from its left edge."""
        element = self._child("autoFilter")
        left = range_boundaries(element.get("ref") or "A1")[0]
        for condition in element.findall(f"{_X}filterColumn"):
            condition.set("colId", str(int(condition.get("colId")) + left - 1))
        element.set("ref", f"A{self.header}:{get_column_letter(last)}{bottom}")

    def _show(self, first: int, last: int) -> None:
        """People hide all the columns behind their own. These are counted from 1."""
        for span in self.root.findall(f"{_X}cols/{_X}col"):
            low, high = int(span.get("min")), int(span.get("max"))
            if (
                (span.get("hidden") in ("1", "true") or float(span.get("width", 1)) == 0)
                and low <= last
                and high >= first
            ):
                for start, end in ((low, first - 1), (last + 1, high)):
                    if start <= end:
                        span.addprevious(etree.Element(span.tag, dict(span.attrib), min=str(start), max=str(end)))
                if len(spans := span.getparent()) == 1:
                    self.root.remove(spans)
                spans.remove(span)

    def remove_columns(self, removed: Collection[int], hidden: Collection[int]) -> None:
        """Empty the columns. The ones behind them close the gap, unless something points at a cell by its place."""
        if not removed:
            return
        self._remove_choices(removed)
        closes_up = not self._has_anchors() and all(column < min(removed) for column in hidden)
        width = 1
        for number in (number for number in self.rows if number >= self.header):
            kept = {at: cell for at, cell in self._cells(number).items() if at not in removed}
            moved = {at - closes_up * sum(gone < at for gone in removed): cell for at, cell in kept.items()}
            self._set_cells(number, moved)
            width = max(width, max(moved, default=0) + 1)
        for table in self.tables.values():
            _cut_table(table, removed)
        for element in self.root.findall(f"{_X}autoFilter"):
            _set_right_edge(element, width)

    def _remove_choices(self, removed: Collection[int]) -> None:
        for choices in self.root.findall(f"{_X}dataValidations"):
            areas = [range_boundaries(choice.get("sqref").split()[0]) for choice in choices]
            pairs = zip(list(choices), areas, strict=True)
            choices[:] = [choice for choice, (left, _, right, _) in pairs if left != right or left - 1 not in removed]
            choices.set("count", str(len(choices)))
            if not len(choices):
                self.root.remove(choices)

    def _has_anchors(self) -> bool:
        has_names = re.search(rb'definedName [^>]*name="(?!_xlnm)', self.parts.get("xl/workbook.xml", b""))
        sheets = (content for name, content in self.parts.items() if name.startswith(("xl/worksheets", "xl/charts")))
        is_anchored = any(self.root.find(_X + name) is not None for name in _ANCHORED)
        return bool(has_names) or is_anchored or any(map(FORMULA.search, sheets))

    def _child(self, name: str) -> Element:
        """Find one of the sheet's own elements, or add it in its proper place."""
        if (child := self.root.find(_X + name)) is None:
            earlier = [_X + other for other in _ORDER[: _ORDER.index(name)]]
            [each for each in self.root if each.tag in earlier][-1].addnext(child := etree.Element(_X + name))
        return child

    def save(self) -> None:
        width = max([1, *(max(self._cells(number), default=0) + 1 for number in self.rows)])
        for element in self.root.findall(f"{_X}dimension"):
            element.set("ref", f"A1:{get_column_letter(width)}{max(self.rows)}")
        for name, root in (self.tables | {self.name: self.root}).items():
            self.parts[name] = etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)


def _set_value(cell: Element, value: Value) -> None:
    """An inline string is text whatever it starts with, so nothing that is written here can be a formula."""
    cell[:] = []
    cell.attrib.pop("t", None)
    if not isinstance(value, str):
        etree.SubElement(cell, f"{_X}v").text = str(value)
    elif value:
        cell.set("t", "inlineStr")
        text = etree.SubElement(etree.SubElement(cell, f"{_X}is"), f"{_X}t", {f"{{{XML_NS}}}space": "preserve"})
        text.text = re.sub(f"{ILLEGAL_CHARACTERS_RE.pattern}|[\ufffe\uffff]", lambda c: f"_x{ord(c[0]):04X}_", value)


def _extend_table(table: Element, names: Sequence[str]) -> None:
    columns = table.find(f"{_X}tableColumns")
    for id, name in enumerate(names, max(int(column.get("id")) for column in columns) + 1):
        etree.SubElement(columns, f"{_X}tableColumn", id=str(id), name=name)
    _fit_table(table, columns)


def _cut_table(table: Element, removed: Collection[int]) -> None:
    """End a table before the first of its columns that is removed, since it cannot have one without a name."""
    left, _, right, _ = range_boundaries(table.get("ref"))
    if inside := [column - (left - 1) for column in removed if left - 1 <= column < right]:
        if not min(inside):
            raise InputError(f"the table {table.get('name')!r} starts with a column of irltt's; move that to its end")
        columns = table.find(f"{_X}tableColumns")
        columns[:] = columns[: min(inside)]
        _fit_table(table, columns)


def _fit_table(table: Element, columns: Element) -> None:
    columns.set("count", str(len(columns)))
    etree.strip_elements(table, f"{_X}sortState")
    for element in (table, *table.findall(f"{_X}autoFilter")):
        _set_right_edge(element, range_boundaries(table.get("ref"))[0] + len(columns) - 1)


def _set_right_edge(element: Element, right: int) -> None:
    """Give a table or a filter another width. A filter forgets its conditions on the columns that it loses."""
    left, top, _, bottom = range_boundaries(element.get("ref"))
    element.set("ref", f"{get_column_letter(left)}{top}:{get_column_letter(max(left, right))}{bottom}")
    for child in element.findall(f"{_X}filterColumn"):
        if int(child.get("colId")) > right - left:
            element.remove(child)
    etree.strip_elements(element, f"{_X}sortState")
