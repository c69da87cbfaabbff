"""The headline recipe as it ships: its own model, schedule, judge and thresholds. Only the sheet is small."""

from spreadsheets import load, save

NAMES = "Alva Brio Cora Dag Elin Finn Greta Hugo Ida Jon Kaja Lars Mira Nils Oda".split()
WOODS = ["oak", "pine", "ash", "elm", "teak"]


def test_the_model_writes_the_missing_texts_in_the_shops_voice_and_the_judge_passes_them(cli, tmp_path):
    rows = [{"name": name, "material": WOODS[n % 5], "cost": f"{n}.25"} for n, name in enumerate(NAMES)]
    texts = [f"Meet {row['name']}, made of {row['material']}." for row in rows]
    rows = [row | {"description": text * (n < 12)} for n, (row, text) in enumerate(zip(rows, texts, strict=True))]
    sheet = save(str(tmp_path / "products.csv"), rows)
    status, _, error = cli("train", "few_descriptions", "--data.train", sheet, "--output_dir", tmp_path / "run")
    assert status == 0, error
    described = load(tmp_path / "run/described.csv")
    assert [row["description"] for row in described] == texts
    assert [row["verdict"] for row in described] == ["kept"] * 12 + ["ready"] * 3
    assert not any("sentence" in row["repairs"] for row in described)
