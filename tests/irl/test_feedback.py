"""Weights from choices, labels, ratings and edits, without a model."""

import csv
import json
import math
import random

import pytest
from datasets import Dataset
from helpers import make_trainer, towns, train

from irltt import InputError, LearnedReward, TableToText, load_tables
from irltt.sheets.sheet import read_examples

TRUE = {"first": 1.5, "second": -0.01, "idle": 0.0}  # the second has 100 times the spread of the others


def trait(name, scale=1):
    return lambda completions: [scale * random.Random(name + text).gauss() for text in completions]


REWARDS = {"first": trait("first"), "second": trait("second", 100), "idle": trait("idle")}


def opinion(text, rng):
    """With this noise, a choice between two texts follows the logit."""
    return sum(TRUE[name] * reward([text])[0] for name, reward in REWARDS.items()) - math.log(-math.log(rng.random()))


def choices(size, rng, liking=opinion):
    pairs = [sorted([f"a{n}", f"b{n}"], key=lambda text: -liking(text, rng)) for n in range(size)]
    return [{"prompt": f"p{n}", "chosen": one, "rejected": other} for n, (one, other) in enumerate(pairs)]


def labels(size, rng):
    return [{"prompt": f"p{n}", "completion": f"a{n}", "label": opinion(f"a{n}", rng) > 0.5} for n in range(size)]


def ratings(size, rng):
    """Some prompts are rated higher, whatever the text."""
    stars = [round(opinion(f"a{n}", rng) + 3 * (n // 3 % 4)) for n in range(size)]
    return [{"prompt": f"p{n // 3}", "completion": f"a{n}", "rating": stars[n]} for n in range(size)]


@pytest.mark.parametrize("judged", [choices, labels, ratings])
def test_known_weights_are_recovered(judged):
    reward = LearnedReward(REWARDS).fit(Dataset.from_list(judged(900, random.Random(0))))
    first, second, idle = reward.weights.values()
    assert [100 * second / first, idle / first] == pytest.approx([-2 / 3, 0], abs=0.15)
    assert reward.evidence["intervals"]["second"][1] < 0 < reward.evidence["intervals"]["first"][0]
    test = reward.evidence["held_out_feedback"]
    assert test["learned"] > test["uniform"] + 0.1


@pytest.mark.parametrize("stated", [{"reward_directions": {"second": 1}}, {"reward_weights": [1, 0.01, 0]}])
def test_a_stated_direction_is_kept_against_the_evidence(stated):
    assert LearnedReward(REWARDS, **stated).fit(choices(200, random.Random(0))).weights["second"] == 0


def test_a_function_and_trls_own_rewards_state_their_directions():
    from trl.rewards import get_repetition_penalty_reward, think_format_reward

    def cost(completions):
        return [len(text) for text in completions]

    cost.direction = -1
    funcs = ["recall", get_repetition_penalty_reward(), think_format_reward, cost, trait("first")]
    assert LearnedReward(funcs).directions.tolist() == [1, 1, 1, -1, 0]


def test_choices_teach_a_best_value_which_is_saved(tmp_path):
    def size(completions):
        return [random.Random(text).randint(10, 70) if text[0] in "ab" else int(text) for text in completions]

    rows = choices(300, random.Random(0), lambda text, rng: rng.gauss(0, 3) - abs(size([text])[0] - 35))
    LearnedReward([size]).fit(rows).save_pretrained(tmp_path)
    reward = LearnedReward.from_pretrained(tmp_path, [size])
    assert reward.evidence["best"]["size"] == pytest.approx(35, abs=3)
    short, right, long = reward.score(["p"] * 3, ["15", "35", "60"])
    assert short < right > long


def test_conversations_may_hold_their_prompt():
    def turns(n, answer):
        return [{"role": "user", "content": f"Hello {n}."}, {"role": "assistant", "content": answer}]

    def length(prompts, completions):
        assert {len(each) for each in [*prompts, *completions]} == {1}
        return [len(each[0]["content"]) for each in completions]

    rows = [{"chosen": turns(n, "Hi."), "rejected": turns(n, "Good day to you.")} for n in range(8)]
    assert LearnedReward([length]).fit(rows).weights["length"] < 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"prompt": "Hi.", "completion": "Hey.", "label": True}], "no text is judged better than another"),
        ([{"prompt": "Hi.", "completion": "Hey."}], "For demonstrations alone, use IRLTrainer"),
        ([{"prompt": "Hi.", "completion": "a", "label": cell} for cell in ("yes", "hm")], "'hm' is not true or false"),
    ],
)
def test_data_that_teaches_nothing_is_refused_and_changes_nothing(rows, message):
    reward = LearnedReward(REWARDS, [1, 2, 3])
    with pytest.raises(InputError, match=message):
        reward.fit(rows)
    assert reward.weights == {"first": 1, "second": 2, "idle": 3}


def references(rows):
    return [text for each in read_examples(rows, purpose="train", finds_prompts=True) for text in each.references]


@pytest.mark.parametrize(
    ("column", "good", "bad"), [("label", 1, -1), ("label", "Good", "bad"), ("rating", "5/5", "1 out of 5")]
)
def test_a_disliked_text_is_no_reference_however_it_is_marked_and_wherever_it_stands(column, good, bad):
    rows = [{"prompt": f"p{n}", "completion": "Bad.", column: bad} for n in range(1100)]
    assert references([*rows, {"prompt": "q", "completion": "Good.", column: good}]) == ["Good."]


def test_a_rejected_text_is_no_reference_and_an_odd_label_is_named(caplog):
    assert references([{"prompt": "q", "completion": "Bad.", "chosen": "Good.", "rejected": "Bad."}]) == ["Good."]
    with pytest.raises(InputError, match="'unsure' is not true or false"):
        references([{"prompt": "q", "completion": "A.", "label": cell} for cell in ("true", "false") * 3 + ("unsure",)])
    assert references([{"prompt": "q", "completion": "A.", "label": "sport"}]) == ["A."]
    assert "so every completion is imitated" in caplog.text


def test_a_reward_that_the_choices_say_nothing_of_keeps_a_weight():
    rows = [
        {"name": f"N{n}", "colour": "red", "chosen": f"N{n} is red.", "rejected": f"N{n} is nice."} for n in range(20)
    ]
    for start in (None, [1, 1]):
        assert min(LearnedReward(["recall", "precision"], start).fit(rows).weights.values()) > 0


def test_a_choices_reasoning_reaches_the_rewards():
    def reasons(completions):
        return [float("reasoning_content" in each[0]) for each in completions]

    plain = {"role": "assistant", "content": "Lima."}
    answers = {"chosen": [plain | {"reasoning_content": "Andes."}], "rejected": [plain]}
    rows = [{"prompt": [{"role": "user", "content": f"Where {n}?"}], **answers} for n in range(8)]
    assert LearnedReward([reasons]).fit(rows).weights["reasons"] > 0


def test_demonstrations_in_flat_rows_are_compared_with_their_samples():
    rows = [
        {"name": f"N{n}", "text": "Hi.", "samples": ["Good day.", "A fine morning."] if n else [""]} for n in range(9)
    ]
    assert LearnedReward([length]).fit(rows).weights["length"] < 0


def test_a_reward_without_weights_does_not_score():
    with pytest.raises(InputError, match="has no weights yet"):
        LearnedReward(REWARDS).score(["p"], ["a"])
    with pytest.raises(InputError, match="has no weights yet"):
        LearnedReward(REWARDS).save_pretrained("nowhere")


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_a_products_rating_stays_a_fact_and_a_texts_rating_does_not(tmp_path):
    lamps = [
        {"name": name, "rating": stars, "text": f"{name} has {stars} stars."} for name, stars in (("A", 2), ("B", 5))
    ]
    assert [len(row["table"]) for row in load_tables(write_csv(tmp_path / "facts.csv", lamps))] == [2, 2]
    texts = [{"name": name, "rating": stars, "text": f"{name}{stars}."} for name in "AB" for stars in (2, 5)]
    rows = load_tables(write_csv(tmp_path / "texts.csv", texts))
    assert {len(row["table"]) for row in rows} == {1}
    assert [text for row in rows for text in row["references"]] == ["A5.", "B5."]


def town_choices():
    """The shorter text is chosen, though it leaves out a fact."""
    pairs = [(each.table, each.references[0]) for each in towns(12)]
    return [{"table": table, "chosen": text.rpartition(". ")[0], "rejected": text} for table, text in pairs]


LENGTH = "def length(completions):\n    return [len(text) for text in completions]\n"


def test_irltt_fit_prints_its_evidence_and_its_reward_ranks_and_starts_a_run(cli, warm_start, tmp_path):
    (tmp_path / "mine.py").write_text(LENGTH)
    (data := tmp_path / "choices.jsonl").write_text("\n".join(map(json.dumps, town_choices())))
    own, folder = f"{tmp_path}/mine.py:length", tmp_path / "reward"
    status, out, _ = cli("fit", data, "--rewards", f"recall,{own}", "--output", folder)
    assert status == 0
    assert "95% interval" in out
    assert "had 12 choices" in out
    assert "prefers the better text in 100%, and equal weights do in 0%" in out
    assert "holds a reward already" in cli("fit", data, "--rewards", "recall", "--output", folder)[2]

    def written(*flags):
        lines = cli("generate", warm_start, data, *flags)[1].splitlines()
        return [len(json.loads(line)["text"]) for line in lines]

    assert sum(written("--reward", folder, "--rewards", own)) < sum(written())
    assert "'length', which is not built in" in cli("generate", warm_start, data, "--reward", folder)[2]
    fitted = LearnedReward.from_pretrained(folder, [own])
    assert TableToText.from_pretrained(warm_start, reward=fitted).reward_weights == fitted.weights
    run = train(warm_start, tmp_path / "run", stage="rl", rewards=["recall", own], reward_weights=folder, max_steps=1)
    assert run.reward_weights == fitted.weights


def test_in_a_reviewed_sheet_an_edit_beats_its_draft_and_yes_beats_no(cli, warm_start, tmp_path):
    rows = [{slot["slot"]: slot["value"] for slot in each.table[:2]} for each in towns(12)]
    cli("generate", warm_start, write_csv(tmp_path / "towns.csv", rows), "--output", tmp_path / "drafts.csv")
    with open(tmp_path / "drafts.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for row in rows[:6]:
        row["description" if "description" in row else "text"] += " Do visit!"
    for row, answer in zip(rows[6:], ["yes", "no"] * 2, strict=False):
        row["approved"] = answer
    invites = {"invites": lambda completions: [float("visit!" in text) for text in completions]}
    reward = LearnedReward([invites, "recall"]).fit(write_csv(tmp_path / "reviewed.csv", rows))
    assert reward.weights["invites"] > 0
    assert reward.evidence["feedback"] == {"choice": 6, "label": 4}


def length(completions):
    return [len(text) for text in completions]


def test_the_trainer_learns_from_choices_alone_and_resumes_exactly(warm_start, tmp_path):
    settings = {"data": town_choices(), "rewards": ["recall", length], "max_steps": 3, "max_completion_length": 20}
    whole = train(warm_start, tmp_path, save_steps=2, **settings)
    assert whole.reward_weights["length"] < 0
    assert "had 12 choices" in (tmp_path / "README.md").read_text()
    again = make_trainer(warm_start, tmp_path, save_steps=2, **settings)
    again.train(str(tmp_path / "checkpoint-2"))
    assert (again.reward_weights, again.evidence) == (whole.reward_weights, whole.evidence)


@pytest.mark.parametrize("stage", ["mle", "irl"])
def test_a_text_that_is_labelled_false_is_never_imitated(tmp_path, stage):
    rows = [
        {"prompt": f"Say {n}.", "completion": f" {n}" if n % 2 else " Never.", "label": n % 2 == 1} for n in range(6)
    ]
    trainer = make_trainer("gpt2", tmp_path, data=rows, stage=stage, rewards=[length])
    assert [text for each in trainer.corpus.examples for text in each.references] == [" 1", " 3", " 5"]
