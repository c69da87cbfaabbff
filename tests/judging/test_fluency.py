"""The language model's reading of texts after their tables, against its own plain forward pass."""

import pytest
import torch
from helpers import table, tiny_model, tiny_tokenizer

from irltt.faithfulness.judging import fluency
from irltt.tables.linearize import linearize

TABLES = [table(name="Alva", wood="oak"), table(name="Brio", wood="pine"), table(name="Alva", wood="oak")] * 2
TEXTS = ["Alva is oak.", "Brio is pine.", "Alva is oak and oak.", "", "Brio is a town in the north.", "Alva is oak."]


@pytest.fixture
def reader(tmp_path):
    tiny_model("gpt2").save_pretrained(tmp_path)
    tiny_tokenizer(causal=True).save_pretrained(tmp_path)
    return fluency.Fluency(str(tmp_path))


def plainly(reader, slots, text):
    before, own = (reader._encode(part)["input_ids"] for part in (fluency.PROMPT.format(linearize(slots)), text))
    logits = reader.model(torch.tensor([before + own])).logits[0, len(before) - 1 : -1]
    return logits.log_softmax(1)[range(len(own)), own].tolist()


@pytest.mark.parametrize("way", ["packed", "in small batches", "plain"])
def test_each_token_gets_the_models_own_probability(reader, monkeypatch, way):
    if way == "plain":
        monkeypatch.setattr(fluency, "causal_path", lambda model: None)
    if way == "in small batches":
        reader.tokens_per_batch = {"cpu": 8}
    for slots, text, tokens in zip(TABLES, TEXTS, reader.read(TABLES, TEXTS), strict=True):
        assert [each.log_prob for each in tokens] == pytest.approx(plainly(reader, slots, text), abs=1e-4)
    assert bool(fluency.causal_path(reader.model)) == (way != "plain")


def test_a_text_that_is_longer_than_a_window_keeps_its_tokens_in_order(reader):
    text = " ".join(["Alva is a town."] * 9)
    [whole] = reader.read(TABLES[:1], [text])
    reader._longest = 7
    [parts] = reader.read(TABLES[:1], [text])
    assert [each[:2] for each in parts] == [each[:2] for each in whole]
    assert parts != whole
