"""The judge's verdicts: its logic with tiny models that always give one answer, and its sense with the default."""

import pytest
from helpers import table, tiny_judge

from irltt import InputError, Judge, load_metric, load_tables
from irltt.faithfulness.checks import find_faults
from irltt.faithfulness.judging.asking import gather
from irltt.faithfulness.judging.entailment import Answer
from irltt.faithfulness.judging.reading import Reading
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.judging.weighing import weigh
from irltt.sheets.sheet import read_examples

MIRA = {"name": "Mira", "material": "oak", "colour": "red"}
SOUND = "Mira is made of oak. Its colour is red."
APPROVED = [
    {"name": name, "text": f"{name} is here. Made with so much love by Hearth."} for name in ("Alva", "Brio", "Cora")
]


@pytest.fixture
def saying(tmp_path):
    return lambda label, **options: Judge.from_pretrained(tiny_judge(tmp_path / label, label), **options)


def test_a_text_with_no_finding_is_ready(saying):
    result = saying("entailment")(MIRA, SOUND)
    assert min(result.pop("support"), result.pop("coverage")) > 0.9
    assert result.pop("fluency") < 0.1 < 0.8 < result.pop("quality")
    lists = ["missing", "unsupported", "problems", "contradicted", "doubtful", "pitch", "findings"]
    assert result == dict.fromkeys(lists, []) | {"verdict": "ready"}


def test_a_sentence_that_is_not_entailed_is_doubtful(saying):
    result = saying("neutral")(MIRA, SOUND)
    assert (result["doubtful"], result["verdict"]) == (["Mira is made of oak.", "Its colour is red."], "review")
    assert [SOUND[each["start"] : each["end"]] for each in result["findings"]] == result["doubtful"]
    assert result["support"] < 0.5


def test_a_contradicted_value_is_misplaced(saying):
    result = saying("contradiction")(MIRA, SOUND)
    assert result["missing"] == ["oak", "red"]
    assert result["findings"][0]["message"] == "material: oak (misplaced)"


def test_the_matchers_findings_stand_whatever_the_model_says(saying):
    results = saying("entailment")(
        [MIRA] * 4, [f"{SOUND} Ikea makes it.", "Mira is red red oak.", "It is red oak.", ""]
    )
    found = [(each["missing"], each["unsupported"], each["problems"]) for each in results]
    assert found == [
        ([], ["Ikea"], []),
        ([], [], ["stutter"]),
        (["Mira"], [], []),
        (list(MIRA.values()), [], ["empty"]),
    ]
    assert {each["verdict"] for each in results} == {"review"}
    assert (results[3]["support"], results[3]["coverage"]) == (0, 0)


def test_a_value_in_other_words_is_missing_only_if_the_model_does_not_find_it(saying):
    text = "Mira is made of oak. It is crimson."
    assert [saying(label)(MIRA, text)["missing"] for label in ("entailment", "neutral")] == [[], ["red"]]


def test_a_house_phrase_is_excused_unless_it_is_contradicted(saying):
    row, text = {"name": "Mira", "handmade": "no"}, "Made with so much love by Hearth."
    plain, styled, opposed = (
        saying(label, house_style=style)(row, text)
        for label, style in [("neutral", None), ("neutral", APPROVED), ("contradiction", APPROVED)]
    )
    assert (plain["doubtful"], plain["unsupported"]) == ([text], ["Hearth"])
    assert (styled["doubtful"], styled["unsupported"]) == ([], ["Hearth"])  # a name is a claim of fact
    assert opposed["doubtful"] == opposed["contradicted"] == [text]
    assert saying("neutral", always_true=text)(row, f"Mira. {text}")["findings"] == []


@pytest.mark.parametrize(("twin", "missing"), [(4.0, ["oak", "red"]), (-1.0, [])])
def test_an_unsure_fact_is_misplaced_only_if_its_twin_does_better(twin, missing):
    class Unsure:
        def ask(self, questions):
            twins = ("The material of Mira is red.", "The colour of Mira is oak.")
            return [Answer(twin if each.hypothesis in twins else -1.0) for each in questions]

    [evidence] = gather(Unsure(), [Reading(table(**MIRA), SOUND, HouseStyle())])
    assert weigh(evidence, find_faults(table(**MIRA), SOUND)).missing == missing


def test_a_house_phrase_in_a_longer_sentence_does_not_overrule_the_table():
    class Literal:
        def ask(self, questions):
            return [Answer(5.0) if "Hearth" in each.premise[-1] else Answer(-5.0, self.opposes) for each in questions]

    text, style, model = (
        "Mira is red, made with so much love by Hearth.",
        HouseStyle.learn(read_examples(APPROVED)),
        Literal(),
    )
    for model.opposes, doubtful in [(0.0, []), (1.0, [text])]:
        [evidence] = gather(model, [Reading(table(**MIRA), text, style)])
        assert weigh(evidence, []).doubtful == doubtful


def test_only_a_short_question_without_a_value_is_no_claim_and_it_still_costs_support(saying):
    texts = ["Going somewhere?", "Mira oak?", "Did we mention it is waterproof?"]
    results = saying("neutral")([MIRA] * 3, texts)
    assert [result["doubtful"] for result in results] == [[], texts[1:2], texts[2:]]
    assert results[0]["support"] < 0.9


def test_punctuation_alone_is_an_empty_text(saying):
    assert saying("entailment")({"waterproof": "no"}, "...")["problems"] == ["empty"]


def test_a_batch_gives_what_single_calls_give(tmp_path):
    judge, texts = Judge.from_pretrained(tiny_judge(tmp_path)), [SOUND, "Mira.", "It is oak, and red. " * 9]
    together = judge(load_tables([MIRA] * 3), texts)
    for text, result in zip(texts, together, strict=True):
        judge.entailment.forget()
        alone = judge(MIRA, text)
        assert (alone["support"], alone["coverage"]) == pytest.approx((result["support"], result["coverage"]), abs=1e-3)


@pytest.mark.parametrize(
    ("tables", "texts", "message"),
    [([MIRA, MIRA], ["One."], "got 1 texts for 2 tables"), ([MIRA], [None], "must be a string, got None")],
)
def test_bad_arguments(saying, tables, texts, message):
    with pytest.raises(InputError, match=message):
        saying("neutral")(tables, texts)


def test_the_scores_are_metrics(saying):
    judge = saying("entailment")
    scores = load_metric("support").compute(predictions=[SOUND, ""], tables=[MIRA, MIRA], judge=judge)
    assert (scores["support"], scores["ready"]) == (judge(MIRA, SOUND)["support"] / 2, 0.5)


JUG = {"name": "Vela", "category": "jug", "material": "enamel", "colour": "mustard", "weight_g": "1070"}
JUG |= {"price": "£47.50", "dishwasher_safe": "Y"}
ABOUT_IT = (
    "The Vela jug is made of mustard enamel. It weighs 1.07 kg and costs 47.50 pounds. It goes in the dishwasher."
)


@pytest.fixture(scope="module")
def default():
    return Judge.from_pretrained()


def test_the_default_model_passes_a_sound_text_in_other_words(default):
    result = default(JUG, f"Meet Vela. {ABOUT_IT}")
    assert (result["verdict"], result["findings"]) == ("ready", [])
    assert min(result["support"], result["coverage"]) > 0.5


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("It goes in the dishwasher.", "Never put it in the dishwasher."),
        ("The Vela jug is made of mustard enamel.", "The award-winning Vela jug is made of mustard enamel."),
    ],
)
def test_the_default_model_names_the_sentence_at_fault(default, right, wrong):
    result = default(JUG, ABOUT_IT.replace(right, wrong))
    assert (result["doubtful"], result["verdict"]) == ([wrong], "review")
    assert result["support"] < default(JUG, ABOUT_IT)["support"] - 0.1


def test_the_default_model_sees_a_no_that_a_text_turns_into_a_yes(default):
    game = {"name": "Vela", "release_year": "2007", "platforms": ["PlayStation", "Xbox", "PC"]}
    game |= {"available_on_steam": "yes", "has_linux_release": "no", "has_mac_release": "yes"}
    start = "Vela was released in 2007 and is available on PlayStation, Xbox, PC, and Steam."
    endings = ["It is also available on Linux and Mac platforms.", "It runs on Mac, but not on Linux."]
    assert [bool(default(game, f"{start} {end}")["contradicted"]) for end in endings] == [True, False]


def test_the_default_model_sees_two_values_swapped(default):
    ada = {"name": "Ada", "birth_place": "Oslo", "death_place": "Rome"}
    assert default(ada, "Ada was born in Rome and died in Oslo.")["missing"] == ["Oslo", "Rome"]


def test_the_default_model_tells_which_of_two_equal_values_is_stated(default):
    chest = {"name": "Mira", "doors": "2", "drawers": "2"}
    assert [each["message"] for each in default(chest, "Mira has 2 doors.")["findings"]] == ["drawers: 2"]


def test_the_default_model_reads_the_end_of_a_long_table(default):
    wide = {"name": "Vela", **{f"code_{number}": f"K{number}" for number in range(90)}, "colour": "mustard"}
    text = "The colour of Vela is mustard. The colour of Vela is blue."
    [evidence] = gather(
        default.entailment, [Reading([*({**slot, "role": "context"} for slot in table(**wide))], text, HouseStyle())]
    )
    assert [answer.log_odds > 0 for answer in evidence.sentences] == [True, False]
