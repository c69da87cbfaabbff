import random

import pytest
import torch
from helpers import table, tiny_policy, towns

from irltt.models import PointerTokenizer
from irltt.models.tokenization_pointer import join_units, split_units
from irltt.packed.language import WeightedSequence
from irltt.policies.loading import load_policy


@pytest.fixture(scope="module")
def policy():
    policy = tiny_policy("pointer")
    policy.model.eval()
    return policy


def test_values_are_whole_units_in_plain_text():
    units = split_units("Ada Lovelace's (1815), not Adam, rated 4.5", ["Ada", "Ada Lovelace", "1815", "5", "4"])
    assert units == ["Ada Lovelace", "￭'￭", "s", "(￭", "1815", "￭)", "￭,", "not", "Adam", "￭,", "rated", "4.5"]


def test_spacing_survives_the_round_trip():
    rng = random.Random(0)
    pieces = ["a", "Bo b", "1", "(x)", ".", ",", "-", "$", "é", "<s>", " ", " "]
    for _ in range(500):
        text = " ".join("".join(rng.choices(pieces, k=12)).split())
        assert join_units(split_units(text, rng.sample(pieces[:-2], 4))) == text


def test_rare_units_are_outside_the_vocabulary_and_rare_values_are_copied():
    corpus = [({"name": f"N{i}", "job": "poet"}, [f"N{i} is a poet" + " too" * (i < 4)]) for i in range(5)]
    tokenizer = PointerTokenizer.from_corpus([*corpus, ({"name": "X"}, ["hush " * 9])])
    assert tokenizer.units[4:] == ["is", "a", "poet"]
    new = {"job": "poet", "name": "Ørjan </s>"}
    ids = tokenizer.encode_target("Ørjan </s> is a poet too", new)
    assert ids == [7 + 1, 4, 5, 6, tokenizer.unk_token_id, tokenizer.eos_token_id]
    assert tokenizer.decode(ids, table=new) == "Ørjan </s> is a poet"


def test_the_loss_is_the_method_written_out_step_by_step(policy):
    model, example = policy.model, towns(1)[0]
    inputs, labels = policy.encode([example.table]), policy.target(example.table, example.references[0])
    encoder, size, ids = model.encoder, model.config.vocab_size, inputs["input_ids"][0].tolist()
    types = encoder.slot_types(inputs["slot_ids"][0])

    def embed(token):
        return types[token - size] if token >= size else encoder.words.weight[token]

    slots = torch.cat([torch.stack([embed(token) for token in ids]), types], 1)
    positions = torch.cat([encoder.rows(inputs["row_ids"][0]), encoder.rows(inputs["row_ids"][0].flip(0))], 1)
    block = encoder.position_attention
    mixed = (block.query(positions).tanh() @ block.mix(block.key(positions).tanh()).T).softmax(1) @ slots
    state = encoder.gru(torch.cat([slots, positions], 1))[1].reshape(1, -1)
    coverage, losses = torch.zeros(len(ids)), []
    for previous, label in zip([2, *labels], labels, strict=False):
        state = model.gru(embed(previous)[None], state)[1]
        features = encoder.key(slots) + model.attention.query(state) + model.attention.coverage(coverage[:, None])
        attention = model.attention.energy(features.tanh())[:, 0].softmax(0)
        context = attention @ mixed
        gate = model.gate(torch.cat([state[0], context, embed(previous)])).sigmoid()[0]
        words = model.vocabulary(torch.cat([state[0], context]))[3:].softmax(0)
        copied = sum(weight for weight, token in zip(attention, ids, strict=True) if token == label)
        if label != policy.tokenizer.unk_token_id:
            probability = gate * (words[label - 3] if label < size else 0) + (1 - gate) * copied
            losses.append(-probability.log() + 1.5 * torch.minimum(attention, coverage).sum())
        coverage = coverage + attention

    output = model(**inputs, labels=torch.tensor([labels]))
    expected = torch.stack(losses).mean()
    assert max(labels) >= size
    torch.testing.assert_close(output.loss, expected)
    torch.testing.assert_close(output.logits.exp().sum(-1), torch.ones(1, len(labels)))
    parameters = list(model.parameters())
    torch.testing.assert_close(torch.autograd.grad(output.loss, parameters), torch.autograd.grad(expected, parameters))


def test_beam_search_reorders_state_and_coverage(warm_start):
    policy = load_policy(warm_start)
    tables = [example.table for example in towns(4, seed=5)]
    settings = {"num_beams": 3, "length_penalty": 0.0, "return_dict_in_generate": True, "output_scores": True}
    output = policy.model.generate(**policy.encode(tables), **settings)
    generated = policy.generate(tables, num_beams=3, length_penalty=0.0)
    texts = [WeightedSequence(owner, ids) for owner, ids in enumerate(generated)]
    torch.testing.assert_close(policy.score(tables, texts).log_probs, output.sequences_scores)
    assert policy.generate(tables, num_beams=3, length_penalty=0.0, use_cache=False) == generated


def test_unseen_slot_types_and_long_tables_are_described(warm_start):
    policy = load_policy(warm_start)
    long = table(name="Ørjan Ås", region="Far Province", **{f"new slot {i}": f"v{i}" for i in range(200)})
    short = towns(1)[0].table
    together = policy.generate([long, short])
    assert together == policy.generate([long]) + policy.generate([short])
    assert policy.decode(long, together[0])


def test_a_triples_subject_can_be_copied_by_a_model_that_was_trained_with_subjects():
    triple, text = [{"subject": "Oslo Airport", "slot": "city", "value": "Oslo", "row": 1}], "Oslo Airport serves Oslo"
    tokenizer = PointerTokenizer.from_corpus([(triple, [text])] * 2, min_count=3)
    size = tokenizer.vocab_size
    assert tokenizer.encode_target(text, triple) == [size, 1, size + 1, 3]
    assert tokenizer(triple)["row_ids"] == [[0, 0]]
    assert tokenizer.decode([size, size + 1], table=triple) == "Oslo Airport Oslo"
    assert PointerTokenizer(slot_types=["city"])(triple)["input_ids"] == [[size]]
