"""The fast paths against each other and against the models' plain forward pass, for every kind of model."""

from collections import Counter

import pytest
import torch
from helpers import KINDS, flat, tiny_policy, towns

from irltt.errors import InputError
from irltt.packed.language import WeightedSequence
from irltt.policies.describing import check_room
from irltt.policies.modes import evaluating, without_dropout
from irltt.policies.sampling import inverse_cdf
from irltt.prepare.synthetic import synthetic_towns
from irltt.runtime.randomness import uniforms

EXAMPLES = towns(3)
TABLES = [EXAMPLES[0].table, EXAMPLES[1].table[:1], synthetic_towns(1, seed=4)[0].table]


@pytest.fixture(params=KINDS)
def policy(request):
    """A model that ends a text early and often, so that rows finish at different times."""
    policy = tiny_policy(request.param)
    pointer = request.param == "pointer"
    layer = policy.model.vocabulary if pointer else policy.model.get_output_embeddings()
    boost = torch.zeros(layer.out_features)
    boost[policy.tokenizer.eos_token_id] = 3.5 if pointer else 5
    layer.register_forward_hook(lambda _, __, logits: logits + boost)
    return policy


def plain_log_prob(policy, table, ids):
    """One sequence, unpadded, through the model's own loss."""
    inputs, labels = policy.encode([table]), torch.tensor([ids])
    if policy.kind != "causal":
        return policy.model(**inputs, labels=labels).logits[0].log_softmax(-1)[range(len(ids)), ids].sum()
    joined = torch.cat([inputs["input_ids"], labels], 1)
    labels = torch.cat([torch.full_like(inputs["input_ids"], -100), labels], 1)
    return -policy.model(input_ids=joined, labels=labels).loss * len(ids)


@pytest.mark.parametrize("temperature", [1.0, 0.7])
def test_the_sampler_and_the_scorer_agree_on_log_probabilities(policy, temperature):
    policy.model.train()
    samples = policy.sample(TABLES, uniforms(0, "test", 0, range(3), 8, 10), temperature)
    assert len({len(sample.ids) for sample in samples}) > 1
    with without_dropout(policy.model):
        scores = policy.score(TABLES, [WeightedSequence(s.owner, s.ids, temperature) for s in samples])
    assert scores.log_probs.tolist() == pytest.approx([sample.log_prob for sample in samples], abs=1e-4)
    assert policy.model.training


def test_the_sampler_draws_as_often_as_the_scorer_says(policy):
    size = 3000
    samples = policy.sample(TABLES[:2], uniforms(0, "test", 0, range(2), size, 2), temperature=0.5)
    common = Counter((sample.owner, tuple(sample.ids)) for sample in samples).most_common(12)
    texts = [WeightedSequence(owner, ids, 0.5) for (owner, ids), _ in common]
    with evaluating(policy.model):
        expected = size * policy.score(TABLES[:2], texts).log_probs.exp()
    assert any(len(text.ids) == 2 for text in texts)
    assert (torch.tensor([count for _, count in common]) - expected).abs().le(4.5 * expected.sqrt() + 2).all()


def test_scores_and_gradients_are_those_of_the_plain_forward_pass(policy):
    policy.model.eval()
    policy.rows_per_pass = 2
    owners = [2, 0, 1, 0, 2]
    texts = ["It has 5 inhabitants.", "It", "The town lies in the town.", "", "It is"]
    sequences = [[t for t in policy.target(TABLES[0][:1], text) if t != policy.unpredicted_id] for text in texts]
    fast = policy.score(TABLES, list(map(WeightedSequence, owners, sequences))).log_probs
    plain = torch.stack([plain_log_prob(policy, TABLES[o], ids) for o, ids in zip(owners, sequences, strict=True)])
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-5)
    gradients = [flat(torch.autograd.grad(x @ torch.arange(5.0), policy.model.parameters())) for x in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_padding_and_batch_order_change_no_sample_and_no_text(policy):
    def draw(indices):
        samples = policy.sample([TABLES[i] for i in indices], uniforms(0, "test", 0, indices, 3, 8))
        return sorted((indices[sample.owner], sample.ids) for sample in samples)

    assert draw([0, 1, 2]) == draw([2, 0, 1]) == draw([0]) + draw([1]) + draw([2])
    policy.set_decoding(num_beams=3, max_new_tokens=6, min_new_tokens=4)
    assert policy.generate(TABLES) == [policy.generate([table])[0] for table in TABLES]


def test_finished_rows_leave_the_batch_and_a_table_is_read_once(policy):
    policy.sample(TABLES, uniforms(0, "test", 0, range(3), 1, 1))  # the first call tries the cache out
    rows = []
    policy.model.register_forward_hook(lambda _, __, output: rows.append(output.logits.shape[:2].numel()))
    samples = policy.sample(TABLES, uniforms(0, "test", 0, range(3), 8, 10))
    assert rows == [3] + [sum(len(sample.ids) > step for sample in samples) for step in range(1, len(rows))]


def test_an_index_without_mass_is_never_drawn():
    probabilities = torch.tensor([[0, 0.3, 0, 0.7, 0]]).expand(4, -1)
    assert inverse_cdf(probabilities, torch.tensor([2**-24, 0.3, 0.31, 1])).tolist() == [1, 1, 3, 3]


@pytest.mark.parametrize("kind", ["gpt2", "bart"])
def test_a_table_beyond_the_models_positions_is_refused(kind):
    policy = tiny_policy(kind, max_position_embeddings=10)
    with pytest.raises(InputError, match="table 'town-0' is too long for this model: .* 10 positions"):
        check_room(policy, EXAMPLES[0], policy.input_length(TABLES[0]), max_new_tokens=4)


def test_blocking_loops_forbids_a_text_to_repeat_itself_but_not_its_prompt():
    policy = tiny_policy("gpt2")
    policy.loop_length, token = 2, policy.target(TABLES[0], "town")[0]
    policy.model.lm_head.register_forward_hook(lambda _, __, logits: logits + 100 * (torch.arange(500) == token))
    policy.set_decoding(max_new_tokens=3)
    tables = [[{"slot": "a", "value": "town town town", "row": 1}]]
    assert policy.generate(tables) == [[token] * 3]
    assert [own == token for own in policy.generate(tables, block_loops=True)[0]] == [True, True, False]
