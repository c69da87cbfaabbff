"""Load and save sheets as a person's spreadsheet would."""

import csv
from pathlib import Path

import openpyxl

from irltt.storage.files import json_lines


def load(path):
    if str(path).endswith(".xlsx"):
        header, *rows = openpyxl.load_workbook(path, data_only=True).active.values
        return [{name: "" if cell is None else cell for name, cell in zip(header, row, strict=True)} for row in rows]
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, encoding="utf-8"):
    cells = [list(rows[0]), *([row.get(name, "") for name in rows[0]] for row in rows)]
    if path.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in cells:
            book.active.append(row)
        book.save(path)
    elif path.endswith(".jsonl"):
        Path(path).write_text(json_lines(rows), encoding=encoding)
    else:
        with open(path, "w", encoding=encoding, errors="replace", newline="") as file:
            csv.writer(file).writerows(cells)
    return path


def without(rows, *names):
    return [{name: cell for name, cell in row.items() if name not in names} for row in rows]


def renamed(rows, old, new):
    return [{new if name == old else name: cell for name, cell in row.items()} for row in rows]
