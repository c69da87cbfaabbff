"""The verdict with the shipped models and weights, and what a review does to it."""

import json
import random

import pytest
from helpers import table, tiny_judge, towns
from spreadsheets import load, save

from irltt import Judge, LearnedReward
from irltt.faithfulness.checks import Check, Finding
from irltt.faithfulness.judging.quality import Quality
from irltt.irl.reviewing import refitted
from irltt.sheets.audit import SAMPLE, most_faulty
from irltt.sheets.sheet import read_examples

DESK = {"name": "Nova", "category": "desk", "material": "steel", "price": "£120"}
SOUND = "Nova is a steel desk that costs £120."


@pytest.fixture(scope="module")
def judge():
    return Judge.from_pretrained()


@pytest.mark.parametrize(
    "text",
    [
        SOUND,
        SOUND[:-1],
        f"Nova\n{SOUND}",
        "Nova\n- steel desk\n- costs £120",
        f"{SOUND[:-1]}, which is under £200.",
    ],
)
def test_a_sound_text_is_ready(judge, text):
    result = judge(DESK, text)
    assert (result["findings"], result["verdict"]) == ([], "ready")
    assert result["quality"] >= judge.quality.pass_mark


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Nova is a steel desk that costs £120 with", "truncated"),
        (f"{SOUND} It has the.", "broken"),
        ("Nova are a steel desk that costs £120.", "broken"),
        ("Nova es un desk de steel que cuesta £120 y queda bien en cualquier casa.", "language"),
    ],
)
def test_a_text_that_is_true_but_unreadable_is_not(judge, text, problem):
    result = judge(DESK, text)
    assert (result["problems"], result["verdict"]) == ([problem], "review")
    assert result["quality"] < judge.quality.pass_mark


def test_a_clumsy_text_has_less_fluency_and_is_told_why_it_fails(judge):
    sound, clumsy = judge([DESK] * 2, [SOUND, "Nova is the a desk of which steel of at £120 by is it."])
    assert sound["fluency"] > 2 * clumsy["fluency"]
    assert clumsy["verdict"] == "review"
    assert clumsy["findings"]


def test_a_contradiction_an_invented_fact_and_pitch_are_kept_apart(judge):
    result = judge(DESK, f"{SOUND} It is made of oak. It ships in two days. We love it.")
    assert (result["contradicted"], result["pitch"]) == (["It is made of oak."], ["We love it."])
    assert sorted(result["doubtful"]) == ["It is made of oak.", "It ships in two days."]


def described(*sentences):
    names = ["Alva", "Brio", "Cora", "Dag", "Elin"]
    return [DESK | {"name": name, "text": " ".join([SOUND.replace("Nova", name), *sentences])} for name in names]


@pytest.mark.parametrize(
    "claim", ["It is organic.", "It has a ten-year guarantee.", "It comes with two drawers.", "Rounded corners."]
)
def test_recurring_pitch_is_excused_but_a_recurring_fact_only_when_it_is_confirmed(judge, claim):
    text, style = f"{SOUND} Treat yourself today. {claim}", described("Treat yourself today.", claim)
    result = Judge.from_pretrained(house_style=style)(DESK, text)
    assert (result["doubtful"], result["pitch"]) == ([claim], [])
    assert result["findings"][-1]["message"] == f"{claim} (copied from Alva)"
    assert Judge.from_pretrained(house_style=style, always_true=[claim])(DESK, text)["verdict"] == "ready"


def test_the_users_descriptions_are_the_scale_of_fluency(judge):
    voice = "Lazy Sundays beckon thee hither."
    own = Judge.from_pretrained(house_style=described(voice))
    assert own(DESK, f"{SOUND} {voice}")["fluency"] == pytest.approx(0.5, abs=0.1)
    assert judge(DESK, f"{SOUND} {voice}")["fluency"] < 0.2


def test_checked_texts_excuse_nothing_and_their_claims_are_listed_once(judge, cli, tmp_path, caplog):
    sheet = save(str(tmp_path / "desks.csv"), described("It is organic."))
    results = list(map(json.loads, cli("check", sheet, "--judge")[1].splitlines()))
    assert [each["doubtful"] for each in results] == [["It is organic."]] * 5
    assert caplog.text.count("It is organic.") == caplog.text.count("5 times: It is organic.") == 1
    assert '"review"' not in cli("check", sheet, "--judge", "--always-true", "It is organic.")[1]


def test_a_fault_keeps_the_quality_under_the_pass_mark_and_the_order_of_the_texts():
    sure, less = (Check("", (Finding("empty"),), 1, 1, chance=chance, pass_mark=0.8) for chance in (1, 0.9))
    assert less.quality < sure.quality < 0.8


def simulated_review(size, accepts):
    rng, usual = random.Random(0), Quality.load().usual
    signals = [
        {name: value + rng.gauss(0, 0.05 if name == "coverage" else 0.5) for name, value in usual.items()}
        for _ in range(size)
    ]
    checks = [Check("", (), 1, 1, signals=own) for own in signals]
    return refitted(Quality.load(), checks, list(map(accepts, signals)), range(size))


def test_a_review_moves_the_weights_and_the_point_at_which_texts_pass():
    shipped = Quality.load()
    picky = simulated_review(100, lambda own: own["wording"] > shipped.usual["wording"])
    assert (
        picky.weights["wording"] / picky.weights["grammar"]
        > 2 * shipped.weights["wording"] / shipped.weights["grammar"]
    )
    assert picky.of(shipped.usual) < picky.pass_mark < shipped.of(shipped.usual)
    assert simulated_review(30, lambda _: True).of(shipped.usual) > shipped.of(shipped.usual)


def test_a_few_noes_for_a_reason_that_no_signal_shows_leave_every_weight_most_of_its_size():
    shipped = Quality.load()
    for seed in range(8):
        noes = iter(random.Random(seed).sample([False] * 2 + [True] * 10, 12))
        weights = simulated_review(12, lambda _, noes=noes: next(noes)).weights
        assert min(weights[name] / own for name, own in shipped.weights.items()) > 0.6


def test_a_review_of_faulty_texts_alone_changes_nothing():
    shipped = Quality.load()
    faulty = Check("", (Finding("empty"),), 0, 0, signals=shipped.usual)
    assert refitted(shipped, [faulty] * 12, [False] * 12, range(12)) == shipped


def test_the_audits_bound_holds_at_least_19_times_in_20():
    rng = random.Random(0)
    for faulty in (0, 3, 10, 11, 40, 120):
        found = [sum(number < faulty for number in rng.sample(range(240), SAMPLE)) for _ in range(400)]
        bounds = {own: most_faulty(240, SAMPLE, own) for own in set(found)}
        assert sum(faulty - own > bounds[own] for own in found) <= 28
    assert most_faulty(100_000, SAMPLE, 0) / (100_000 - SAMPLE) == pytest.approx(0.0495, abs=2e-4)


def test_a_sheet_is_audited_and_its_review_teaches_the_judge(cli, warm_start, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("irltt.sheets.audit.SAMPLE", 12)
    save("towns.csv", [{slot["slot"]: slot["value"] for slot in each.table[:2]} for each in towns(40, seed=4)])
    cli("generate", warm_start, "towns.csv", "--judge", tiny_judge("judge", "entailment"), "--output", "drafts.csv")
    assert "unmeasured, until you put a yes or a no to 12 more" in caplog.text
    rows = load("drafts.csv")
    sample, ready = [row for row in rows if row["audit"]], sum(row["verdict"] == "ready" for row in rows)
    assert [(row["audit"], row["verdict"]) for row in sample] == [("read first", "ready")] * 12

    def exported(marks):
        for row, mark in zip(sample, marks, strict=False):
            row["approved"] = mark
        save("reviewed.csv", rows)
        caplog.clear()
        return cli("export", "reviewed.csv", "--output", "import.csv", "--overwrite")[1] + caplog.text

    assert "to 2 more of those marked 'read first'. So far 1 of 10 were faulty" in exported(["no"] + ["yes"] * 9)
    most = most_faulty(ready, 12, 0)
    assert (
        f"None of the 12 ready texts that you read was faulty, so at most {most} of the other {ready - 12}"
        in exported(["yes"] * 12)
    )
    assert "audit" not in load("import.csv")[0]

    save("fewer.csv", [row for row in rows if row is not sample[0]])
    out = cli("export", "fewer.csv", "--output", "import.csv", "--overwrite")[1] + caplog.text
    assert f"1 of the 12 ready texts that you read was faulty, so at most {most_faulty(ready, 12, 1)} of" in out

    exported(["no"] * 11 + ["yes"])
    assert cli("fit", "reviewed.csv", "--judge", "judge", "--output", "mine")[0] == 0
    [town] = read_examples("towns.csv")[:1]
    before, after = (
        Judge.from_pretrained(name)(town.table, sample[0]["text"])["quality"] for name in ("judge", "mine")
    )
    assert after < before
    cli("generate", warm_start, "reviewed.csv", "--judge", "judge", "--only-missing", "--output", "second.csv")
    assert "learned from your review of 12 texts, of which you accepted 1" in caplog.text
    assert [row["audit"] for row in load("second.csv") if row["verdict"] == "kept"] == [""]


def test_a_users_own_column_named_quality_stays_a_fact(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in.csv", [{"name": "Nova", "quality": "prime", "text": "Nova is prime."}])
    cli("check", "in.csv", "--judge", tiny_judge("judge", "entailment"), "--output", "out.csv")
    assert (load("out.csv")[0]["quality"], float(load("out.csv")[0]["irltt_quality"]) > 0.5) == ("prime", True)
    assert read_examples("out.csv")[0].table == table(name="Nova", quality="prime")


def test_an_earlier_runs_own_reward_named_fluency_is_not_taken_for_the_built_in_one(tmp_path):
    (tmp_path / "reward_weights.json").write_text(json.dumps({"format_version": 1, "weights": {"fluency": 1}}))
    with pytest.raises(ValueError, match="'fluency', which is not built in"):
        LearnedReward.from_pretrained(tmp_path)
