import shutil

import pytest
from helpers import towns

from irltt import TableToText
from irltt.faithfulness.repeats import loops
from irltt.pretrained.saved import SavedReward

TABLES = towns(8, seed=7)


@pytest.fixture
def with_reward(warm_start, tmp_path):
    def load(weights, **options):
        shutil.copytree(warm_start, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("checkpoint-*"))
        SavedReward(weights).save(tmp_path)
        return TableToText.from_pretrained(tmp_path, **options)

    return load


@pytest.mark.parametrize("sign", [1, -1])
def test_candidates_are_ranked_by_the_learned_reward_without_references(with_reward, sign):
    generator = with_reward({"recall": sign * 0.1, "bleu": 0.9})
    usual, best = ([len(result["missing"]) for result in generator(TABLES, candidates=n)] for n in (1, 12))
    assert all(sign * after <= sign * before for before, after in zip(usual, best, strict=True))
    assert best != usual


def test_the_users_own_reward_ranks_only_when_it_is_passed_again(with_reward, caplog):
    with_reward({"short": 1.0})(TABLES[0].table, candidates=4)
    assert "'short' is not built in" in caplog.text
    generator = with_reward(
        {"short": 1.0}, reward_funcs={"short": lambda completions: [-len(text) for text in completions]}
    )
    usual, best = (sum(len(result["text"]) for result in generator(TABLES, candidates=n)) for n in (1, 4))
    assert best < usual


def test_a_text_that_is_cut_off_or_loops_says_so_and_loops_can_be_blocked(warm_start):
    generator = TableToText.from_pretrained(warm_start)
    assert generator(TABLES[0].table)["problems"] == []
    endless = {"min_new_tokens": 60, "max_new_tokens": 60}
    results = generator(TABLES, **endless)
    assert {tuple(result["problems"]) for result in results} == {("cut_off", "loops")}
    blocked = generator(TABLES, block_loops=True, **endless)
    assert (
        sum(loops(example.table, result["text"]) for example, result in zip(TABLES, blocked, strict=True))
        < len(TABLES) / 2
    )
