"""Whatever a person does to a sheet, irltt loses none of their texts and tells no new column, or stops with a cause."""

import json
import random
from pathlib import Path

import pytest
from spreadsheets import load, renamed, save, without

SECRET = "7776"
NEW_NAMES = ["notes", "verdict", "x", "ok?", "Status"]


def work_on(rows, rng, mine):
    """Do one thing that people do. `mine` collects the texts that must not be lost, by their towns."""
    row, names = rng.choice(rows), list(rows[0])
    holder = next((name for name in ("generated_text", "description") if row.get(name)), None)
    action = rng.choice(["sort", "move", "edit", "edit", "yes", "no", "add", "delete", "rename", "grow"])
    if action == "sort":
        return rng.sample(rows, len(rows))
    if action == "move":
        order = rng.sample(names, len(names))
        return [{name: each[name] for name in order} for each in rows]
    if action == "edit" and holder:
        row[holder] = mine[row["name"]] = row[holder] + rng.choice(["²", " €", ' <a href="b">c</a>', "!"])
    elif action == "yes" and holder and row.get("approved") == "":
        row["approved"], mine[row["name"]] = "yes", row[holder]
    elif action == "no" and row.get("approved") == "":
        row["approved"] = "no"
    elif action == "add" and (name := rng.choice(NEW_NAMES)) not in names:
        return [each | {name: f"{SECRET} here"} for each in rows]
    elif action in ("delete", "rename"):
        old = rng.choice([name for name in names if name not in ("name", "description", "generated_text")])
        new = rng.choice([name for name in NEW_NAMES + ["y", "z"] * 5 if name not in names] or ["w"])
        return without(rows, old) if action == "delete" else renamed(rows, old, new)
    elif action == "grow":
        return [*rows, dict.fromkeys(names, "") | {"name": f"New{len(rows)}by"}]
    return rows


@pytest.mark.parametrize("seed", range(30))
def test_no_text_is_lost_and_no_new_column_is_told(cli, generate, warm_start, seed):
    rng, mine = random.Random(seed), {"Alby": "Alby is mine."}
    save("in.csv", [row | {"outlay": SECRET} for row in load("in.csv")])
    suffix = rng.choice([".csv", ".xlsx"])
    rows = generate("in.csv", f"0{suffix}", "--ignore-columns", "outlay", *["--only-missing"] * rng.randint(0, 1))
    for turn in range(3):
        for _ in range(rng.randint(1, 5)):
            rows = work_on(rows, rng, mine)
        worked = Path(save(f"{turn}{suffix}", rows)).read_bytes()
        assert cli("generate", warm_start, "in.csv", "--output", f"{turn}{suffix}")[0] == 2
        flags = ["--num-beams", 1, "--max-new-tokens", 12 + turn, *["--only-missing"] * rng.randint(0, 1)]
        status, _, error = cli("generate", warm_start, f"{turn}{suffix}", "--output", f"{turn + 1}{suffix}", *flags)
        assert Path(f"{turn}{suffix}").read_bytes() == worked
        if status:
            assert (status, "column approved" in error or "column draft" in error) == (2, True), error
            return
        rows = load(f"{turn + 1}{suffix}")
        texts = {row["name"]: (row["description"], row.get("generated_text")) for row in rows}
        assert [name for name, text in mine.items() if text not in texts[name]] == []
        assert SECRET not in repr(texts)
        tables = [json.loads(line)["table"] for line in cli("data", "convert", f"{turn + 1}{suffix}")[1].splitlines()]
        assert {slot["slot"] for table in tables for slot in table} <= {"name", "region"}
