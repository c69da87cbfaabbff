"""The recipes with a chat model as their writer. The entailment model is always lukewarm, so the matcher decides."""

import csv
import json
import logging
from pathlib import Path

import pytest
from chat_server import chat_server, error, facts_in, is_a_correction, plainly
from helpers import LUKEWARM, tiny_judge, tiny_policy, tiny_reader

from irltt import InputError, TableToText
from irltt.generation.chat import DEFAULT_WRITER
from irltt.recipe.roads import writer_for
from irltt.recipe.schema import load_recipe
from irltt.recipe.splits import load_splits

RUN = Path("runs/few_descriptions")
PITCH = "You will love it for years and years."
WOODS = ["oak", "pine", "ash", "elm", "teak"]


@pytest.fixture
def server(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "irltt")
    tiny_judge("judge", "entailment", logit=LUKEWARM)
    monkeypatch.setattr("irltt.rewards.judged.Fluency.__init__.__defaults__", (tiny_reader(tmp_path / "reader"),))
    with chat_server() as running:
        yield running


def catalogue(new, described=6, extra=" It is from 1999."):
    lines = [
        f"L{n},{WOODS[n % 5]}," + f"We made L{n} of {WOODS[n % 5]}.{extra}" * (n < described)
        for n in range(described + new)
    ]
    Path("in.csv").write_text("\n".join(["name,wood,description", *lines]))


def command(server, *more, data="in.csv", recipe="few_descriptions"):
    return ["train", recipe, "--data.train", data, "--scoring.judge", "judge", "--base-url", server.url, *more]


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(path, rows):
    with open(path, "w", newline="") as file:
        csv.DictWriter(file, rows[0]).writerows([dict(zip(rows[0], rows[0], strict=True)), *rows])


def test_the_writer_fills_the_sheet_from_clean_examples_and_its_run_loads(cli, server, caplog):
    catalogue(4)
    words = command(server, "--writer", "m", "--instruction", "never state: care")
    assert cli(*words)[0] == 0
    rows = rows_of(RUN / "described.csv")
    assert rows[0]["description"] == "We made L0 of oak. It is from 1999."
    assert [(row["description"], row["verdict"]) for row in rows[8:]] == [
        ("L8 is elm.", "ready"),
        ("L9 is teak.", "ready"),
    ]
    sent = json.dumps([each["body"] for each in server.seen])
    assert ("We made L" in sent, "1999" in sent, "never state: care" in sent) == (True, False, True)
    for said in ("6 of 6 descriptions", "44% of all the words", "measures and other figures (6)", "The first drafts"):
        assert said in caplog.text
    assert "44% of all the words" in (RUN / "report.html").read_text()
    assert [path for path in RUN.rglob("*") if path.is_file() and server.url.encode() in path.read_bytes()] == []

    asked = len(server.seen)
    assert (cli(*words)[0], len(server.seen), (RUN / "described-2.csv").exists()) == (0, asked, False)
    assert "a change of the instruction" in cli(*words, "--instruction", "Be brief.")[2]
    assert "no model of its own" in cli("push", RUN, "me/lamps")[2]
    with pytest.raises(InputError, match="name that with --base-url"):
        TableToText.from_pretrained(RUN)
    generator = TableToText.from_pretrained(RUN, base_url=server.url)
    assert generator({"name": "Bo", "wood": "fir"})["text"] == "Bo is fir."
    assert "never state: care" in server.seen[-1]["body"]["messages"][0]["content"]


def test_the_learned_reward_chooses_the_text_that_is_like_the_owners(cli, server):
    catalogue(2, described=14)
    assert cli(*command(server, "--model", "m"))[0] == 0
    texts = iter(["Bo is fir.", "We made Bo of fir.", "Bo has fir."])
    server.script = lambda body: next(texts)
    generator = TableToText.from_pretrained(RUN, base_url=server.url)
    assert generator({"name": "Bo", "wood": "fir"}, candidates=3)["text"] == "We made Bo of fir."


@pytest.mark.parametrize(("opening", "is_kept"), [("Do come in.", True), ("It is from Oslo.", False), (PITCH, False)])
def test_the_tone_of_the_owners_pitch_is_kept_only_if_the_writer_neither_invents_nor_copies(
    cli, server, opening, is_kept
):
    lines = [f"L{n},oak," + f"{PITCH} L{n} is oak from 1999." * (n < 3) for n in range(12)]
    Path("in.csv").write_text("\n".join(["name,wood,description", *lines]))
    server.script = lambda body: f"{opening} " * (PITCH in body["messages"][0]["content"]) + plainly(body)
    assert cli(*command(server, "--writer", "m"))[0] == 0
    assert rows_of(RUN / "described.csv")[-1]["description"] == f"{opening} " * is_kept + "L11 is oak."


def test_a_repair_tells_the_writer_what_was_wrong(server):
    server.script = lambda body: plainly(body) if is_a_correction(body) else "Alva is from Oslo."
    result = TableToText.from_pretrained("m", base_url=server.url, judge="judge")({"name": "Alva", "wood": "oak"})
    assert (result["text"], result["repairs"]) == ("Alva is oak.", ["rewritten after a correction"])
    [messages] = [each["body"]["messages"] for each in server.seen if is_a_correction(each["body"])]
    assert 'You left out "wood: oak". The facts do not bear out "Oslo"' in messages[-1]["content"]


@pytest.mark.parametrize(
    ("finish", "text"), [("oil", "Alva is oil."), ("waterproof", "Alva is waterproof. It is waterproof!")]
)
def test_a_property_that_the_writer_infers_is_a_fault_although_the_judge_would_pass_it(server, finish, text):
    server.script = lambda body: f"{plainly(body)} It is waterproof!"
    generator = TableToText.from_pretrained("m", base_url=server.url, judge="judge")
    assert generator.judge({"name": "Alva", "finish": "oil"}, "Alva is oil. It is waterproof!")["verdict"] == "ready"
    assert generator({"name": "Alva", "finish": finish})["text"] == text


def test_a_value_that_a_sentence_says_twice_is_a_fault_unless_it_is_in_the_name(server):
    server.script = lambda body: "Oak Alva is oak." if "Oak Alva" in plainly(body) else "Bo is oak and a lamp of oak."
    generator = TableToText.from_pretrained("m", base_url=server.url, judge="judge")
    results = generator([{"name": name, "wood": "oak"} for name in ("Oak Alva", "Bo")])
    assert [each["problems"] for each in results] == [[], ["stutter"]]


def test_a_fact_that_the_writer_keeps_leaving_out_is_asked_for_by_itself(server):
    server.script = lambda body: "Alva is oak." if "wood" in facts_in(body) else plainly(body)
    generator = TableToText.from_pretrained("m", base_url=server.url, judge="judge")
    result = generator({"name": "Alva", "wood": "oak", "colour": "red"})
    assert (result["text"], result["repairs"]) == ("Alva is oak. It is red.", ["added a sentence for what was missing"])


def test_a_sentence_that_the_writer_will_not_give_up_is_dropped(server):
    server.script = lambda body: f"{plainly(body)} It is from Oslo."
    result = TableToText.from_pretrained("m", base_url=server.url, judge="judge")({"name": "Alva", "wood": "oak"})
    assert (result["text"], result["verdict"], len(server.seen)) == ("Alva is oak.", "ready", 6)
    assert result["repairs"][-1] == 'dropped "It is from Oslo."'


def test_a_job_in_which_nothing_passes_stops_with_advice_and_can_go_on(cli, server):
    catalogue(80, described=0)
    server.script = lambda body: f"{facts_in(body)['name']} is nice."
    words = command(server, "--writer", "m", recipe="no_descriptions")
    status, _, message = cli(*words)
    assert (status, "none of the first 16" in message, "--context-columns" in message) == (2, True, True)
    assert len({facts_in(each["body"])["name"] for each in server.seen}) < 50
    assert cli(*words)[0] == 0
    assert {row["verdict"] for row in rows_of("runs/no_descriptions/described.csv")} == {"review"}


def test_a_rejected_draft_never_comes_back_in_any_later_round(cli, server):
    catalogue(1, described=0)
    forms, seen = ["{} is oak.", "{} is of oak."], []
    server.script = lambda body: forms[len(server.seen) % 2].format("L0")
    words = ["generate", "m", "--base-url", server.url, "--only-missing", "--batch-size", 1]
    for number in range(3):
        assert cli(*words, f"{number}.csv" if number else "in.csv", "--output", f"{number + 1}.csv")[0] == 0
        [row] = rows_of(f"{number + 1}.csv")
        seen.append(row["description"])
        save_rows(f"{number + 1}.csv", [row | {"approved": "no"}])
    assert seen == ["L0 is of oak.", "L0 is oak.", ""]


def test_a_large_catalogue_is_distilled_and_the_rows_that_the_student_fails_go_back(cli, server):
    catalogue(12)
    small = tiny_student()
    words = command(server, "--writer", "m", "--writer_rows", 5, "--instruction", "Be brief.", *small)
    server.script = lambda body: error(401, "no") if (RUN / "results.json").exists() else plainly(body)
    assert cli(*words)[0] == 2
    assert len((RUN / "writer/written.jsonl").read_text().split("\n")[1:]) == 5
    server.script, server.seen = plainly, []
    assert cli(*words)[0] == 0
    assert len({facts_in(each["body"])["name"] for each in server.seen}) == 7
    rows = rows_of(RUN / "described.csv")[6:]
    assert {(row["verdict"], row["repairs"]) for row in rows} == {("ready", "by the writer")}
    student = TableToText.from_pretrained(RUN)
    assert (type(student), student.policy.prompt_format.instruction or "") == (TableToText, "")
    assert list(json.loads((RUN / "results.json").read_text())["stages"]) == ["mle", "irl"]


@pytest.mark.parametrize(
    ("extra", "recipe", "overrides", "writer"),
    [
        ("", "few_descriptions", {}, None),
        (" It is from 1999.", "few_descriptions", {}, DEFAULT_WRITER),
        (" It is from 1999.", "few_descriptions", {"writer": "none"}, None),
        ("", "few_descriptions", {"instruction": "Be brief."}, DEFAULT_WRITER),
        ("", "few_descriptions", {"writer": "mine"}, "mine"),
        (None, "no_descriptions", {}, None),
        (None, "no_descriptions", {"writer": "mine"}, "mine"),
    ],
)
def test_the_road_follows_from_the_descriptions_and_the_flags(server, extra, recipe, overrides, writer):
    catalogue(2, described=0 if extra is None else 6, extra=extra)
    loaded = load_recipe(recipe, {"data.train": "in.csv"} | overrides)
    assert writer_for(loaded, load_splits(loaded), overwrite=False) == writer


def test_a_dry_run_shows_drafts_and_saves_nothing(cli, server, caplog):
    catalogue(5)
    assert cli(*command(server, "--writer", "m", "--dry-run"))[0] == 0
    assert (len(server.seen), "for its 5 rows" in caplog.text, RUN.exists()) == (3, True, False)


def test_a_server_needs_a_models_name(cli, server):
    catalogue(1)
    assert "give it with --writer" in cli(*command(server))[2]


def tiny_student():
    policy = tiny_policy("t5")
    policy.model.save_pretrained("t5")
    policy.tokenizer.save_pretrained("t5")
    return ["--model", "t5", "--max_steps", 1, "--stages.mle.swapped_copies", 4, "--max_completion_length", 12]


@pytest.mark.parametrize("recipe", ["few_descriptions", "no_descriptions"])
def test_a_column_that_is_ignored_now_or_was_in_the_last_round_is_never_sent(cli, server, recipe):
    Path("in.csv").write_text("name,wood,maker,description\nAlva,oak,Acme,Alva is oak by Acme.\nBo,elm,Acme,\n")
    assert cli(*command(server, "--model", "m", "--output_dir", "told", recipe=recipe))[0] == 0
    assert "by Acme" in json.dumps(server.seen)
    server.seen.clear()
    assert cli("generate", "told", "in.csv", "--base-url", server.url, "--ignore-columns", "maker")[0] == 0
    assert cli(*command(server, "--model", "m", "--ignore-columns", "maker", "--output_dir", "first"))[0] == 0
    assert cli(*command(server, "--model", "first", "--output_dir", "second", recipe=recipe))[0] == 0
    assert (len(server.seen) > 4, "Acme" in json.dumps(server.seen)) == (True, False)


def test_a_run_with_a_writer_and_one_without_replace_each_other_only_when_told_to(cli, server):
    catalogue(2, extra="")
    alone = ["train", "few_descriptions", "--data.train", "in.csv", "--scoring.judge", "judge", "--writer", "none"]
    alone += tiny_student()
    assert cli(*alone)[0] == 0
    files = sorted(RUN.rglob("*"))
    assert (cli(*command(server, "--writer", "m"))[0], server.seen, sorted(RUN.rglob("*"))) == (2, [], files)
    assert cli(*command(server, "--writer", "m", "--overwrite"))[0] == 0
    assert type(TableToText.from_pretrained(RUN, base_url=server.url)).__name__ == "ChatGenerator"
    assert not (RUN / "config.json").exists()
    assert "had a writer" in cli(*alone)[2]
    assert (cli(*alone, "--overwrite")[0], (RUN / "writer").exists(), (RUN / "described-3.csv").exists()) == (
        0,
        False,
        True,
    )


def test_distilling_afterwards_pays_nothing_and_learns_from_the_owner_too(cli, server, caplog):
    catalogue(3, described=12)
    assert cli(*command(server, "--writer", "m"))[0] == 0
    server.seen.clear()
    assert (cli(*command(server, "--writer", "m", *tiny_student()))[0], server.seen) == (0, [])
    assert (
        "3 of the writer's 3 texts are ready. The small model learns from those, and from 12 of yours." in caplog.text
    )
