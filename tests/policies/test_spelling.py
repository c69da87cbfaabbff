"""With the real tokenizers, as the Auto class loads them from a saved model."""

import random

import pytest
from helpers import table, tiny_model
from transformers import AutoTokenizer, LlamaTokenizer

from irltt.policies.loading import policy_of
from irltt.policies.spelling import with_exact_spelling
from irltt.sheets.sheet import read_examples

AWKWARD = [
    "Ørjan Nyland",
    "Gdańsk",
    "a < b {c} ~^\\`",
    "½ m² … ﬁ",
    "東京 🙂",
    "50%",
    "%C3%98 %25 %%é",
    "</s>",
    "<|endoftext|>",
    "<pad> <extra_id_0>",
    "▁x Ġ Ã©",
    "a\u00a0b",
]


@pytest.fixture(
    scope="module", params=[("google-t5/t5-small", "t5"), ("distilbert/distilgpt2", "gpt2")], ids=lambda p: p[1]
)
def tokenizer(request, tmp_path_factory):
    folder, (name, kind) = tmp_path_factory.mktemp("tokenizer"), request.param
    tiny_model(kind).config.save_pretrained(folder)
    with_exact_spelling(AutoTokenizer.from_pretrained(name)).save_pretrained(folder)
    return AutoTokenizer.from_pretrained(folder)


def round_trip(tokenizer, texts):
    return tokenizer.batch_decode(tokenizer(texts).input_ids, skip_special_tokens=True)


def test_awkward_values_survive(tokenizer):
    assert round_trip(tokenizer, AWKWARD) == AWKWARD
    assert round_trip(with_exact_spelling(tokenizer), AWKWARD) == AWKWARD


def test_any_characters_survive(tokenizer):
    rng = random.Random(0)
    pools = ["%25C3A9é <", [chr(code) for code in range(1, 0x600)], [chr(code) for code in range(0x1F000, 0x1F700)]]
    texts = [" ".join("".join(rng.choice(rng.choice(pools)) for _ in range(12)).split()) for _ in range(500)]
    assert round_trip(tokenizer, texts) == texts


def test_every_wikiperson_value_survives(tokenizer, data):
    examples = [example for path in (data / "wikiperson").glob("*.pkl") for example in read_examples(path)]
    values = sorted({slot["value"] for example in examples for slot in example.table})
    assert len(values) > 3000
    assert round_trip(tokenizer, values) == values


def test_t5_reads_ordinary_text_as_it_was_pretrained_to():
    stock, text = AutoTokenizer.from_pretrained("google-t5/t5-small"), "Café Müller: 50% off, 4–5 pm (Gérard's)."
    assert with_exact_spelling(stock)(text).input_ids == stock(text).input_ids
    assert stock.unk_token_id in stock("Ørjan").input_ids


def test_a_broken_escape_spoils_only_itself():
    stock = AutoTokenizer.from_pretrained("google-t5/t5-small")
    assert with_exact_spelling(stock).decode(stock("a %C3 café %98").input_ids[:-1]) == "a \ufffd café \ufffd"


def cut_at_each_token(tokenizer, text):
    policy, cells = policy_of(tiny_model("t5"), tokenizer), table(name=text)
    ids = tokenizer(text, add_special_tokens=False).input_ids
    assert policy.decode(cells, [*ids, tokenizer.eos_token_id]) == text
    return [policy.decode(cells, ids[:length]) for length in range(1, len(ids) + 1)]


@pytest.mark.parametrize("text", ["Ola Łuk", "10µm 5½", "東京 🙂 x", "éŁé", "up 50%", "50 % Łuk", "a%"])
def test_a_text_that_is_cut_off_shows_no_part_of_a_character(tokenizer, text):
    texts = cut_at_each_token(tokenizer, text)
    assert all(map(text.startswith, texts))
    assert texts == sorted(texts)
    assert texts[-1] == text


def test_a_broken_character_in_bytes_spoils_no_other():
    pieces = ["<unk>", "<s>", "</s>", "▁", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokenizer = LlamaTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}, merges=[])
    assert cut_at_each_token(tokenizer, "東京")[-6:] == ["", "", "東", "東", "東", "東京"]


def test_a_finished_text_keeps_an_ending_that_looks_like_an_escape(tokenizer):
    policy = policy_of(tiny_model("t5"), tokenizer)
    for text in "up by 7%", "grade %C", "%":
        assert policy.decode(table(name="x"), policy.target(table(name="x"), text)) == text
