import json
from pathlib import Path

import pytest
from spreadsheets import load, save

from irltt.storage.files import json_lines

NAMES = ["Alby", "Brigg", "Corby", "Dunby", "Elby", "Filby"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bare = [{"name": name, "region": "East Province"} for name in NAMES]
    save("in.csv", [row | {"description": "Alby is mine." * (row["name"] == "Alby")} for row in bare])
    save("bare.csv", bare)
    return tmp_path


@pytest.fixture
def generate(cli, warm_start):
    def run(source, output, *flags):
        status, _, error = cli("generate", warm_start, source, "--output", output, "--num-beams", 1, *flags)
        assert status == 0, error
        return load(output)

    return run


@pytest.fixture
def converted(cli):
    def run(path, *flags):
        status, out, error = cli("data", "convert", path, *flags)
        assert status == 0, error
        return list(map(json.loads, out.splitlines()))

    return run


@pytest.fixture
def references(converted):
    return lambda *words: {each["table"][0]["value"]: each["references"] for each in converted(*words)}


@pytest.fixture
def drafted(cli):
    """Write a sheet with chosen drafts, by giving them as another system's texts."""

    def run(source, texts, output="drafts.csv", *flags):
        Path("texts.jsonl").write_text(json_lines({"text": text} for text in texts), encoding="utf-8")
        status, _, error = cli("check", source, "--predictions", "texts.jsonl", "--output", output, *flags)
        assert status == 0, error
        return load(output)

    return run


@pytest.fixture
def cases(data):
    return data.parent / "cases" / "shops"
