"""Choosing, repairing and telling in parts. The entailment model is always lukewarm, so the matcher decides."""

import json
from collections import Counter

import pytest
from helpers import LUKEWARM, table, tiny_judge, tiny_policy, towns, train

from irltt import Judge, TableToText, load_tables
from irltt.faithfulness.judging.style import HouseStyle
from irltt.faithfulness.variety import Catalogue, Sameness
from irltt.generation import contest
from irltt.generation.drafting import Candidate
from irltt.generation.joining import joined, opening_of
from irltt.generation.parts import halves_of, parts_of, plain_text
from irltt.generation.wording import is_garbled
from irltt.generation.writer import Writer
from irltt.sheets.fingerprints import digest_of
from irltt.sheets.sheet import read_examples
from irltt.tables.example import Example

LAMP = table(name="Alva", wood="oak", price="£9")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    logits = {"entailment": LUKEWARM, "neutral": 6.0}
    return {label: tiny_judge(tmp_path_factory.mktemp(label), label, logit=logits[label]) for label in logits}


@pytest.fixture(autouse=True)
def easily_sure(monkeypatch):
    for name in ("_SURE_SUPPORT", "_SURE_COVERAGE", "_SURE_COVERAGE_OF_A_LIST"):
        monkeypatch.setattr(contest, name, 0)


class Script:
    """Takes the model's place. `write` gives the texts for a table's values, by the kind of decoding."""

    def __init__(self, write):
        self.write, self.calls = write, Counter()

    together = 32

    def drafts(self, kind, tables):
        self.calls[kind] += len(tables)
        return [list(map(Candidate, self.write(kind, *(slot["value"] for slot in own)))) for own in tables]

    def usual(self, tables, *_):
        return self.drafts("usual", tables)

    def beams(self, tables, *_):
        return self.drafts("beams", tables)

    def samples(self, tables, *_):
        return self.drafts("samples", tables)


def edit(models, write, tables=(LAMP,), size=None, budget=12, repairs=True, says="entailment", style=None):
    script = Script(write)
    writer = Writer(script, Judge.from_pretrained(models[says], house_style=style), budget=budget, repairs=repairs)
    plans = [size and parts_of(own, size) for own in tables]
    works = sorted(writer.as_done([Example("0", own) for own in tables], plans), key=lambda work: work.number)
    return [work.check.to_dict() | {"repairs": work.repairs} for work in works], script.calls, writer.passed


def test_only_the_rows_that_need_them_get_more_candidates(models):
    def write(kind, name, wood, price):
        is_whole = name == "Alva" or kind == "beams"
        return [f"{name} is {wood}.", f"{name} is {wood} and costs {price}."][
            kind == "usual" and is_whole : 1 + is_whole
        ]

    (first, second), calls, _ = edit(models, write, [LAMP, table(name="Brio", wood="elm", price="£5")])
    assert (first["text"], first["repairs"]) == ("Alva is oak and costs £9.", [])
    assert (second["text"], second["repairs"]) == ("Brio is elm and costs £5.", ["chose among 2 candidates"])
    assert calls == {"usual": 2, "beams": 1}


@pytest.mark.parametrize(("budget", "calls"), [(0, [1, 0, 0]), (4, [1, 1, 0]), (12, [1, 1, 2])])
def test_a_text_that_cannot_be_made_ready_comes_with_its_findings(models, budget, calls):
    [result], made, passed = edit(models, lambda *_: ["Alva is oak."], budget=budget, repairs=False)
    assert (result["text"], result["verdict"], result["missing"]) == ("Alva is oak.", "review", ["£9"])
    assert ([made[kind] for kind in ("usual", "beams", "samples")], passed) == (calls, [])


def test_a_false_sentence_is_dropped_and_a_losing_candidates_sentence_is_added(models):
    texts = {"usual": "Alva is oak. It comes from Sweden.", "beams": "Brio is of Oslo and Rome. Yours for £9."}
    [result], _, _ = edit(models, lambda kind, *_: [texts.get(kind, "")])
    assert (result["text"], result["verdict"]) == ("Alva is oak. Yours for £9.", "ready")
    assert result["repairs"] == ['dropped "It comes from Sweden."', "added a sentence for price"]


def test_a_lost_name_comes_first_and_a_plain_sentence_is_the_last_resort(models):
    [result], _, passed = edit(models, lambda *_: ["It is oak."])
    assert (result["text"], result["verdict"]) == ("The price of Alva is £9. It is oak.", "review")
    assert result["problems"] == ["template"]
    assert (result["repairs"], passed) == (["added a plain sentence for price"], [])


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [("Take it home for £9.", "Take it home for £9."), ("Alva is a £9 track length.", "Its price is £9.")],
)
def test_a_model_with_a_voice_repairs_only_in_its_own_phrases(models, sentence, expected):
    rows = [{"name": f"N{n}", "price": f"£{n}", "text": f"Meet N{n}. Take it home for £{n}."} for n in range(1, 7)]

    def write(kind, name, *values):
        return ["Alva is oak." if len(values) == 2 else sentence]

    [result], _, _ = edit(models, write, style=HouseStyle.learn(read_examples(rows)))
    assert (result["text"], result["verdict"]) == (
        f"Alva is oak. {expected}",
        "ready" if expected == sentence else "review",
    )


def test_a_text_that_repeats_a_number_loses_to_one_that_does_not(models):
    padded, sound = "Alva is oak and costs £9, so pay £9.", "Alva is oak, and Alva costs £9."
    [result], _, _ = edit(models, lambda kind, *_: [sound if kind == "beams" else padded])
    assert result["text"] == sound
    [result], _, _ = edit(models, lambda *_: [padded])
    assert (result["text"], result["verdict"]) == (padded, "ready")


def test_a_column_named_model_does_not_become_the_subject(models):
    [result], _, _ = edit(models, lambda *_: ["Alva is oak."], [table(name="Alva", model="XR2", wood="oak")])
    assert result["text"] == "Alva is oak. Its model is XR2."


def test_a_part_that_is_cut_off_is_not_ready(models, monkeypatch):
    monkeypatch.setattr(
        Script, "drafts", lambda self, kind, tables: [[Candidate("Alva is oak and has", True)]] * len(tables)
    )
    [result], _, _ = edit(models, None, [LAMP[:2]], size=2, repairs=False)
    assert (result["verdict"], result["problems"]) == ("review", ["cut_off"])


def test_without_a_budget_only_the_usual_text_is_judged(models):
    _, calls, _ = edit(models, lambda *_: ["Alva."], budget=0, repairs=False, style=HouseStyle(sameness=Sameness(0, 0)))
    assert calls == {"usual": 1}


def test_repairs_never_pass_off_a_text_that_the_judge_doubts(models):
    [result], _, _ = edit(models, lambda *_: ["Alva is oak and costs £9."], says="neutral")
    assert result["verdict"] == "review"
    assert result["doubtful"]


def test_a_part_that_fails_is_halved_and_only_the_models_own_words_are_learned(models):
    def write(kind, name, *values):
        return [f"{name} is {values[0]}." if values[0] != "£9" else "No."]

    cells = table(name="Alva", wood="oak", colour="red", price="£9", type="lamp")
    [result], _, passed = edit(models, write, [cells], size=2)
    assert result["text"] == "Alva is lamp. It is oak and is red. Its price is £9."
    assert result["repairs"] == ["told in 4 parts", "added a plain sentence for price"]
    learned = ["Alva is lamp.", "Alva is lamp. It is oak.", "Alva is oak.", "Alva is red."]
    assert sorted(text for _, text in passed) == learned


def test_a_part_needs_more_than_the_benefit_of_the_doubt(models, monkeypatch):
    monkeypatch.setattr(contest, "_SURE_COVERAGE", 0.85)
    [result], _, passed = edit(models, lambda *_: ["Alva is oak."], [LAMP[:2]], size=3)
    assert (result["text"], passed) == ("The wood of Alva is oak.", [])


@pytest.mark.parametrize(("kind", "problems"), [("usual", []), ("samples", ["borderline"])])
def test_a_text_that_only_just_passes_is_ready_unless_it_took_many_tries(models, monkeypatch, kind, problems):
    monkeypatch.setattr(contest, "_MARGIN", 0.5)
    monkeypatch.setattr(contest, "_MANY_TRIES", 2)
    sound, lacking = ["Alva is oak and costs £9."], ["Alva is oak.", "Alva costs £9.", "It is Alva."]
    [result], _, passed = edit(models, lambda own, *_: sound if own == kind else lacking)
    assert ([result["text"]], result["problems"], len(passed)) == (sound, problems, 1 - len(problems))


def test_texts_vary_as_much_as_the_users_own(models):
    def write(kind, name):
        return [f"{opening} {name}." for opening in (["Meet"] if kind == "usual" else ["Try", "Love", "See"])]

    tables = [table(name=f"Lamp {number}") for number in range(40)]
    for allowed, expected in ((None, 40), (Sameness(0.25, 1.0), 10), (Sameness(0.5, 1.0), 20)):
        results, _, _ = edit(models, write, tables, style=HouseStyle(sameness=allowed))
        assert sum(result["text"].startswith("Meet") for result in results) == pytest.approx(expected, abs=1)


def test_sameness_does_not_grow_with_the_number_of_texts():
    def of(size):
        texts = ["{} is a joy to own.", "We made {} by hand."] * size
        return Catalogue((table(name=f"N{n}"), text.format(f"N{n}")) for n, text in enumerate(texts)).sameness()

    assert of(2) is None
    assert of(5) == (0.5, pytest.approx(4 / 9))
    assert of(500) == (0.5, pytest.approx(499 / 999))


def values(parts):
    return [[slot["value"] for slot in part] for part in parts]


def test_parts_keep_a_columns_values_together_and_leave_out_what_need_not_be_said():
    cells = table(name="Kay", cast=["A", "B", "A"], genre="drama", silent="no", **{"instance of": "film"})
    assert values(parts := parts_of(cells, 3)) == [["Kay", "film", "A", "B"], ["Kay", "drama"]]
    assert values(halves_of(parts[0])) == [["Kay", "film"], ["Kay", "A", "B"]]
    assert halves_of(parts[1]) == []
    assert plain_text(parts[0]) == "Kay is a film. The cast of Kay is A and B."
    person = table(name="Ada King", gender="female", family_name="King", occupation="poet", born="1815")
    assert values(parts_of(person, 3)) == [["Ada King", "poet"], ["Ada King", "1815"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"gender": "female", "born": "1815"}, "Ada wrote. Her home is Rome, and she died young. Bo was her friend."),
        ({"born": "1815"}, "Ada wrote. Ada's home is Rome. Ada died young. Bo was the friend of Ada."),
        ({"gender": "female", "size": "M"}, "Ada wrote. Its home is Rome, and it died young. Bo was its friend."),
    ],
)
def test_pronouns_follow_the_table(cells, expected):
    texts = ["Ada wrote.", "Ada's home is Rome.", "Ada died young.", "Bo was the friend of Ada.", "Ada wrote."]
    assert joined(table(name="Ada", **cells), texts) == expected


def test_a_part_opens_with_its_subject():
    assert [opening_of(table(name=name)) for name in ("Duchy of Savoy", "Up")] == ["The Duchy of Savoy", "Up"]
    assert joined(table(name="Up!"), ["Up! is new.", "Up! is red."]) == "Up! is new. It is red."


@pytest.mark.parametrize(
    "text", ["Alva price is £9.", "Alva is oak. Oak costs £9.", "Alva has the PRICE £9.", "Alva is oak and is oak."]
)
def test_garbled_wording_is_seen(text):
    assert is_garbled(LAMP, text)
    assert not is_garbled(LAMP, "Alva is oak. It costs £9.")


def test_a_repeated_value_is_seen_whatever_the_opening():
    assert is_garbled(LAMP, "The Alva is oak with oak trim.")
    assert not is_garbled(LAMP, "The Alva has oak trim.")


@pytest.mark.parametrize("kind", ["t5", "bart", "llama"])
@pytest.mark.parametrize("beams", [1, 3])
def test_a_search_keeps_each_tables_opening(kind, beams):
    policy, tables = tiny_policy(kind), [LAMP, LAMP[:1], LAMP]
    policy.set_decoding(max_new_tokens=16, num_beams=beams)
    openings = ["It has", "", "The town of Alby"]
    written = policy.generate_from(tables, openings, num_return_sequences=beams)
    texts = [policy.decode(LAMP, ids) for ids in written]
    assert all(text.startswith(openings[row // beams]) for row, text in enumerate(texts))
    assert written[beams] == policy.generate(tables)[1]
    assert len(set(map(tuple, written))) == 3 * beams


def test_a_real_model_leaves_out_less_with_a_judge_and_a_rerun_gives_the_same(warm_start, models):
    generator, examples = TableToText.from_pretrained(warm_start), towns(12, seed=7)
    assert any(result["missing"] for result in generator(examples))
    generator.judge = Judge.from_pretrained(models["entailment"], house_style=generator.house_style)
    results = generator(examples)
    assert not any(result["missing"] for result in results)
    assert {result["verdict"] for result in results if "template" not in result["problems"]} == {"ready"}
    assert results == generator(examples, batch_size=3)
    again = generator.judge(examples, [result["text"] for result in results])
    assert [result["coverage"] for result in again] == [result["coverage"] for result in results]


def test_a_table_that_is_too_long_for_the_model_is_told_in_parts(cli, models, tmp_path):
    policy = tiny_policy("gpt2", n_positions=96)
    policy.model.save_pretrained(tmp_path)
    policy.tokenizer.save_pretrained(tmp_path)
    cells = {"name": "Alva"} | {f"part {letter}": f"{letter}{letter}x" for letter in "abcdefghijklmn"}
    (tmp_path / "long.jsonl").write_text(json.dumps(cells))
    words = "generate", tmp_path, tmp_path / "long.jsonl", "--max-new-tokens", 4
    assert "too long" in json.loads(cli(*words)[1])["error"]
    result = json.loads(cli(*words, "--budget", 0, "--judge", models["entailment"])[1])
    assert (result["missing"], result["repairs"][0]) == ([], "told in 5 parts")


def test_choosing_needs_a_judge(cli, warm_start):
    assert cli("generate", warm_start, "x.csv", "--budget", 4)[::2] == (
        2,
        "irltt: --budget is for the judge; add --judge\n",
    )


def test_triples_are_told_in_parts_too():
    triples = [
        {"slot": "club", "value": "Rovers", "subject": "Bo"},
        {"slot": "home", "value": "Oslo", "subject": "Rovers"},
    ]
    [example] = read_examples(
        [{"table": [slot | {"row": row} for row, slot in enumerate(triples, 1)], "references": []}]
    )
    parts = parts_of(example.table, 1)
    assert joined(example.table, map(plain_text, parts)) == "The club of Bo is Rovers. The home of Rovers is Oslo."
    assert list(map(opening_of, parts)) == ["Bo", "Rovers"]


def test_a_reward_that_ranks_candidates_gets_none_for_an_empty_cell(tmp_path):
    def thrift(completions, outlay):
        seen.update(outlay)
        return [0.0] * len(completions)

    rows, seen = [{"name": "Alva", "outlay": "9", "text": "Alva."}, {"name": "Bo", "outlay": "", "text": "Bo."}], set()
    data = load_tables(rows, reward_columns=["outlay"])
    train("t5", tmp_path, data=data, rewards=[thrift], stage="rl", max_steps=1, max_completion_length=4)
    seen.clear()
    TableToText.from_pretrained(tmp_path, reward_funcs=[thrift])(rows, candidates=3)
    assert seen == {"9", None}


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("budget", [0, 12])
def test_no_rejected_text_comes_back_whether_it_was_written_joined_or_repaired(models, size, budget):
    def write(kind, name, *values):
        return [f"{name} {'is' if kind == 'usual' else 'has'} {' and '.join(values)}."]

    example, texts = Example("0", LAMP), []
    for _ in range(6):
        writer = Writer(Script(write), Judge.from_pretrained(models["entailment"]), budget=budget)
        [work] = writer.as_done([example], [size and parts_of(LAMP, size)])
        texts.append(work.check.text)
        example.rejected.append(digest_of(work.check.text))
    written = list(filter(None, texts))
    assert (len(set(written)), texts[-1], work.check.verdict) == (len(written), "", "review")
    assert len(written) > 1
