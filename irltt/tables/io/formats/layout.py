"""Find the header among the first rows of a sheet, as people lay it out: under a title, or over several rows."""

import re
from itertools import zip_longest

from irltt.tables.columns import is_reference_name
from irltt.tables.io.formats.items import Row
from irltt.tables.io.notes import note

ROWS_TO_JUDGE = 100
_MOST_TITLE_ROWS = 10
_NUMBER = re.compile(r"\W{0,2}\d")  # how a cell of a number, a price or a date starts


def find_header(top: list[Row]) -> tuple[Row, list[Row]]:
    """Return the header, and the rows of `top` that are below it."""
    start = next((index for index, row in enumerate(top) if 2 * row.filled > usual_width(top)), 0)
    while start and _names_groups(top[start - 1], top[start:]):
        start -= 1
    if not _names_groups(top[start], top[start + 1 :]):
        start += _title_rows(top[start:])
    if start:
        note(top[start].place, "taking this as the header, and what is above it as a title")
    header, below = top[start], top[start + 1 :]
    while _names_groups(header, below):
        note(below[0].place, "taking this as a further row of the header")
        header, below = _joined(header, below[0]), below[1:]
    if header.spans:  # one name over several columns, with no names under it
        header = _joined(header, Row(header.place, header.number, [], []))
    return header, below


def usual_width(rows: list[Row]) -> int:
    """Return the median number of cells that the rows fill."""
    return sorted(row.filled for row in rows)[len(rows) // 2]


def is_surely_a_header(row: Row, below: list[Row]) -> bool:
    """Tell whether the row has a column's usual name, or has words above columns of numbers."""
    return _could_be_a_header(row) and (_has_a_usual_name(row) or _words_above_numbers(row, below) > 0)


def repeats_the_header(header: Row, row: Row, below: list[Row]) -> bool:
    """Tell whether the first row under the header seems to name or explain the columns, as in "Width in cm"."""
    if any(map(_NUMBER.match, header.texts)) and not _has_a_usual_name(header) and _could_be_a_header(row):
        return True  # the header may be a title with a date
    pairs = zip(header.texts, row.texts, strict=False)
    echoes = sum(bool(name) and name.lower() in text.lower().split() for name, text in pairs)
    return not any(map(_NUMBER.match, row.texts)) and 2 * _words_above_numbers(row, below) + echoes >= 2


def is_a_row_of_keys(header: Row, row: Row, below: list[Row]) -> bool:
    """Tell whether the first row under the header names each column for a program, as `item_sku` does "Seller SKU"."""
    keys = [text for text in row.texts if re.fullmatch(r"[a-z][a-z0-9_]*", text)]
    are_keys = 2 < len(keys) == row.filled and 2 * sum("_" in key for key in keys) > len(keys)
    return are_keys and _words_above_numbers(row, below) > 0 and repeats_the_header(header, row, below)


def _could_be_a_header(row: Row) -> bool:
    return not any(re.search(r"^\d|[.!?]$", text) for text in row.texts)


def _has_a_usual_name(row: Row) -> bool:
    return any(text.lower() in ("id", "name", "title") or is_reference_name(text) for text in row.texts)


def _words_above_numbers(row: Row, below: list[Row]) -> int:
    """Count the columns that have a word in `row` and only numbers below it."""
    columns = zip_longest(row.texts, *(other.texts for other in below), fillvalue="")
    return sum(
        bool(text) and not _NUMBER.match(text) and any(rest) and all(map(_NUMBER.match, filter(None, rest)))
        for text, *rest in columns
    )


def _title_rows(top: list[Row]) -> int:
    """Count the rows of a title that fills several cells, such as "Exported, 2024-03-01, by Ann"."""
    first, usual = top[0], usual_width(top)
    if len(top) > 2 and first.filled == 2 < usual <= top[1].filled and _could_be_a_header(top[1]):
        return 1
    for index, row in enumerate(top[1 : min(_MOST_TITLE_ROWS, len(top) - 1)], 1):
        below = top[index + 1 :]
        is_likelier = _could_be_a_header(row) and not _could_be_a_header(first)
        if row.filled >= first.filled and (is_likelier or is_surely_a_header(row, below)):
            overflowing = sum(bool(_unnamed_columns(first, other)) for other in below)
            is_too_narrow = row.filled > max(other.filled for other in top[:index]) and 2 * overflowing > len(below)
            is_prose = not _could_be_a_header(first) and not _has_a_usual_name(first)
            return index if is_too_narrow or (is_prose and index == 1 and _has_a_usual_name(row)) else 0
    return 0


def _unnamed_columns(header: Row, row: Row) -> list[int]:
    """List the columns in which `row` has a value and `header` no name. The first may hold the rows' numbers."""
    return [column for column, text in enumerate(row.texts) if column and text and not header.text(column)]


def _names_groups(upper: Row, below: list[Row]) -> bool:
    """Tell whether `upper` names groups of columns, such as "Size", whose own names are in the next row."""
    if len(below) < 2 or _is_a_title(upper, lower := below[0]):
        return False
    names, own = _spread(upper, len(lower.texts)), _own_names(lower, len(lower.texts))
    merged = [column for span in upper.spans for column in span[1:] if lower.text(column)]
    if not any(names[column] and own[column - 1] for column in _unnamed_columns(upper, lower) + merged):
        return False
    # A name that stands over both rows is repeated by a merged cell, and is followed by a gap in a CSV file.
    has_a_tall_name = bool(upper.text(0)) and lower.text(0) in ("", upper.text(0))
    if not _could_be_a_header(lower):  # names such as years
        return has_a_tall_name and bool(upper.spans and lower.text(0))
    is_indented = not upper.text(0) and _could_be_a_header(upper)
    if has_a_tall_name or len(upper.spans) == upper.filled > 1:
        return True
    return bool(upper.spans or is_indented) and is_surely_a_header(lower, below[1:])


def _is_a_title(upper: Row, lower: Row) -> bool:
    """A single cell is a title unless a column of `lower` starts to its left."""
    return upper.filled == 1 and not any(lower.texts[: list(map(bool, upper.texts)).index(True)])


def _own_names(row: Row, width: int) -> list[str]:
    """Repeat each name over the columns that it is merged across. A gap that is not merged stays."""
    return _spread(row, width) if row.spans else row.texts


def _spread(row: Row, width: int) -> list[str]:
    """Repeat each name over the columns that it is merged across or, without merged cells, over the gap after it."""
    names = [row.text(column) for column in range(max(width, len(row.texts)))]
    for column in range(1, len(names)):
        is_covered = not row.spans or any(column in span for span in row.spans)
        if is_covered and not names[column]:
            names[column] = names[column - 1]
    return names


def _joined(upper: Row, lower: Row) -> Row:
    """Make one row of two, with names such as "Size Width"."""
    width = max([len(lower.texts), *(span.stop for span in upper.spans)])
    groups, own = _spread(upper, width), _own_names(lower, width)
    names = [
        # In a CSV file, a gap under a gap is an empty column and no part of a group.
        " ".join(dict.fromkeys(filter(None, [group, name]))) if name or upper.spans else upper.text(column)
        for column, (group, name) in enumerate(zip_longest(groups, own, fillvalue=""))
    ]
    return Row(upper.place, upper.number, names, list(names), spans=lower.spans)
