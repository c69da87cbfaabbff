"""Read a file of texts to be scored."""

import re
from pathlib import Path

from irltt.errors import InputError
from irltt.tables.files import lines_of, parse_json_lines, read_text


def read_predictions(path: Path, expected: int) -> list[str]:
    """JSON Lines with "text", or one text a line, where an empty line is an empty text."""
    content = read_text(path)
    if path.suffix.lower() == ".jsonl" or re.match(r'\s*\{\s*"', content):
        texts = []
        for place, record in parse_json_lines(content, path):
            if not isinstance(record, dict) or not isinstance(record.get("text"), str):
                raise InputError(f'{place}: expected an object with the string "text"')
            texts.append(record["text"])
    else:
        texts = lines_of(content)
        while len(texts) > expected and not texts[-1].strip():
            texts.pop()
    if len(texts) != expected:
        raise InputError(f"{path}: holds {len(texts)} texts for {expected} tables; give one a table, in their order")
    return texts
