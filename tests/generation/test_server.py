"""A writer behind OpenAI's chat API: a scripted server for the specification's cases, and `transformers serve`."""

import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from chat_server import chat_server, completion, error, facts_in, plainly
from helpers import tiny_policy

from irltt import InputError, TableToText
from irltt.generation.chat import server as server_module
from irltt.generation.chat.replies import Reply

LAMP = {"name": "Alva", "wood": "oak"}


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("IRLTT_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with chat_server() as running:
        yield running


def write(server, tables=LAMP, **settings):
    return TableToText.from_pretrained("m", base_url=server.url)(tables, **settings)


def sheet(size):
    Path("in.csv").write_text("name,wood\n" + "".join(f"L{number},oak\n" for number in range(size)))
    return ["generate", "m", "in.csv", "--output", "out.jsonl"]


def test_a_table_is_described_and_checked(server):
    assert write(server) == {"text": "Alva is oak.", "missing": [], "unsupported": [], "problems": []}
    [request] = server.seen
    assert request["body"]["model"] == "m"
    assert request["body"]["messages"][-1] == {"role": "user", "content": "name: Alva\nwood: oak"}


def test_requests_run_side_by_side_and_keep_their_order(server):
    together = threading.Barrier(4, timeout=20)
    server.script = lambda body: (together.wait(), plainly(body))[1]
    results = write(server, [{"name": f"L{number}", "wood": "oak"} for number in range(8)], batch_size=4)
    assert [each["text"] for each in results] == [f"L{number} is oak." for number in range(8)]


def test_retry_after_is_honoured(server):
    server.script = lambda body: plainly(body) if server.seen[1:] else error(429, "slow down", **{"Retry-After": 1})
    assert write(server)["text"] == "Alva is oak."
    assert server.seen[1]["time"] - server.seen[0]["time"] >= 1  # the client's own first wait is half of that


def test_a_job_that_resumes_asks_for_nothing_twice(cli, server):
    words = [*sheet(30), "--base-url", server.url, "--batch-size", 2]
    server.script = lambda body: error(429, "no", **{"Retry-After": 9999}) if "L20" in plainly(body) else plainly(body)
    status, _, message = cli(*words)
    assert (status, "run this again" in message) == (2, True)
    server.script = plainly
    assert cli(*words)[0] == 0
    asked = sorted(facts_in(each["body"])["name"] for each in server.seen)
    assert asked == sorted(["L20", *(f"L{number}" for number in range(30))])
    assert [json.loads(line)["text"] for line in Path("out.jsonl").read_text().splitlines()] == [
        f"L{number} is oak." for number in range(30)
    ]


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (completion(None), "the reply was empty"),
        (completion(" \n"), "the reply was empty"),
        (completion(None, refusal="No."), "the writer refused"),
        (completion("Alva", "content_filter"), "the writer refused"),
        (completion("I'm sorry, but I can't help with that."), "the writer refused"),
        (completion("<think>It is oak, so", "length"), "the writer ran out of tokens as it reasoned"),
        (error(422, "inputs must have less than 1024 tokens"), "less than 1024 tokens"),
        (error(400, "max_tokens exceeds the context window"), "exceeds the context window"),
    ],
)
def test_an_unusable_reply_is_replaced_and_if_all_are_so_the_row_says_why(server, answer, why):
    server.script = lambda body: plainly(body) if server.seen[1:] else answer
    assert write(server)["text"] == "Alva is oak."
    server.script = lambda body: answer if "Alva" in plainly(body) else plainly(body)
    failed, other = write(server, [LAMP, {"name": "Bo", "wood": "elm"}], explain=True)
    assert (failed["text"], failed["problems"], other["text"]) == ("", ["empty"], "Bo is elm.")
    assert why in failed["findings"][-1]["message"]


def test_a_text_that_is_cut_off_is_asked_for_again_and_never_passes_as_whole(server):
    server.script = lambda body: plainly(body) if server.seen[1:] else completion("Alva is oak and", "length")
    assert write(server)["text"] == "Alva is oak."
    server.script = lambda body: completion("Alva is oak and", "length")
    assert write(server)["problems"] == ["cut_off"]


def test_a_model_that_reasons_gets_room_for_that_and_its_reasoning_is_no_part_of_the_text(server):
    def script(body):
        has_room = body["max_tokens"] > 1000
        return completion(plainly(body) if has_room else None, "stop" if has_room else "length", reasoning="Hm, 1999.")

    server.script = script
    generator = TableToText.from_pretrained("m", base_url=server.url)
    assert [generator(LAMP)["text"], generator(LAMP)["text"], len(server.seen)] == ["Alva is oak.", "Alva is oak.", 3]


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("<think>It is from 1999.</think>\n\nAlva is oak.", "Alva is oak."),
        ("It is from 1999.</think>Alva is oak.", "Alva is oak."),
        ("[THINK]Hm.[/THINK]Alva is oak.", "Alva is oak."),
        ('Here is the revised description:\n\n"Alva is oak."', "Alva is oak."),
        ('"Alva" is called "the oak"', '"Alva" is called "the oak"'),
        ("# Alva\n\nAlva is oak.\n\nLet me know if you would like any changes!", "Alva is oak."),
        ("The new version has this:\nIt is oak.", "The new version has this: It is oak."),
        ("Sorry, winter, you can't get in.", "Sorry, winter, you can't get in."),
        ("I can't help but love Alva.", "I can't help but love Alva."),
        ("I can't stand Alva.", "I can't stand Alva."),
        ("Sorry! is a board game.", "Sorry! is a board game."),
    ],
)
def test_the_description_is_taken_out_of_a_reply(said, text):
    assert Reply.of(said).text == text


def test_settings_that_a_hosted_model_refuses_are_left_out(server):
    def script(body):
        unwanted = [name for name in ("max_tokens", "temperature") if name in body]
        return error(400, f"Unsupported parameter: '{unwanted[0]}'") if unwanted else plainly(body)

    server.script = script
    assert write(server)["text"] == "Alva is oak."
    assert sorted(server.seen[-1]["body"]) == ["max_completion_tokens", "messages", "model", "seed"]


@pytest.mark.parametrize(
    ("answer", "cure"),
    [
        (error(401, "bad key secret-1"), "put its key in the environment variable IRLTT_API_KEY"),
        (error(400, "your credit balance is too low"), "run this again"),
        (error(404, "no such model"), "check the model's name"),
        ((200, b"<html>", {}), "may need /v1"),
        ((200, {"choices": []}, {}), "may need /v1"),
    ],
)
def test_a_fault_of_the_whole_server_stops_the_job_with_its_cure(server, monkeypatch, answer, cure):
    monkeypatch.setenv("IRLTT_API_KEY", "secret-1")
    server.script = lambda body: answer
    with pytest.raises(InputError, match=cure) as raised:
        write(server)
    assert "secret-1" not in str(raised.value)


def test_no_redirect_is_followed_and_loopback_uses_no_proxy(server, monkeypatch):
    with chat_server() as other:
        monkeypatch.setenv("HTTP_PROXY", other.url)
        monkeypatch.setenv("NO_PROXY", "")
        server.script = lambda body: (307, {}, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(InputError, match="follows no redirect"):
            write(server)
        assert (len(server.seen), other.seen) == (1, [])


def test_the_key_is_sent_and_never_saved_and_nothing_else_of_the_environment_goes(cli, server, monkeypatch, tmp_path):
    others = {"HF_TOKEN": "hf_x", "OPENAI_ORG_ID": "org-x", "OPENAI_CUSTOM_HEADERS": "X-Own: own-x"}
    for name, value in ({"IRLTT_API_KEY": "secret-1"} | others).items():
        monkeypatch.setenv(name, value)
    server.script = lambda body: error(401, "no") if "L9" in plainly(body) else plainly(body)
    assert cli(*sheet(10), "--base-url", server.url)[0] == 2
    assert server.seen[0]["headers"]["Authorization"] == "Bearer secret-1"
    assert [value for value in server.seen[0]["headers"].values() if value.endswith(("_x", "-x"))] == []
    saved = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert ("L0 is oak." in saved, "secret-1" in saved, server.url in saved) == (True, False, False)


def test_a_key_goes_only_to_the_host_that_it_is_for(server, monkeypatch):
    key_for = server_module._key_for  # it sends nothing
    monkeypatch.setenv("OPENAI_API_KEY", "sk-1")
    assert [key_for(host) for host in ("api.openai.com", "localhost", "writer.example")] == ["sk-1", "sk-1", ""]
    monkeypatch.setenv("OPENAI_API_KEY", "hf_1")
    assert key_for("localhost") == ""
    monkeypatch.setenv("IRLTT_API_KEY", "hf_1")
    assert key_for("router.huggingface.co") == "hf_1"
    for host in ("localhost", "nothuggingface.co", "huggingface.co.example"):
        with pytest.raises(InputError, match="your Hugging Face token"):
            key_for(host)


@pytest.mark.parametrize(
    "url", ["", "localhost:8000", "ftp://localhost", "http://me:pw@localhost", "http://localhost:x"]
)
def test_a_bad_address_is_refused(url):
    with pytest.raises(InputError, match="base_url must be an address"):
        TableToText.from_pretrained("m", base_url=url)


def test_only_the_told_columns_and_the_supported_sentences_are_sent(cli, server):
    rows = ["name,wood,cost,supplier,description", "Alva,oak,7,Acme,Alva is oak. It is from Acme.", "Bo,elm,9,Acme,"]
    Path("in.csv").write_text("\n".join(rows))
    words = ["--ignore-columns", "supplier,cost", "--only-missing", "--instruction", "Be brief."]
    assert cli("generate", "m", "in.csv", "--base-url", server.url, *words)[0] == 0
    [messages] = [each["body"]["messages"] for each in server.seen]
    assert messages[0]["content"].endswith("Be brief.")
    assert [each["content"] for each in messages[-3:]] == [
        "name: Alva\nwood: oak",
        "Alva is oak.",
        "name: Bo\nwood: elm",
    ]


def test_a_setting_for_decoding_is_refused(server):
    with pytest.raises(InputError, match="num_beams is for a model that irltt decodes itself"):
        write(server, num_beams=2)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_transformers_serve(tmp_path):
    policy = tiny_policy("llama")
    policy.tokenizer.chat_template = "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}<s>"
    policy.model.save_pretrained(tmp_path)
    policy.tokenizer.save_pretrained(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command) as process:
        try:
            while not is_listening(port):
                assert process.poll() is None
                time.sleep(0.2)
            generator = TableToText.from_pretrained(str(tmp_path), base_url=f"http://127.0.0.1:{port}/v1")
            results = generator([LAMP, {"name": "Bo", "wood": "elm"}], max_new_tokens=4)
        finally:
            process.kill()
    # Its weights are random, so it never ends a text.
    assert [(bool(each["text"]), "cut_off" in each["problems"]) for each in results] == [(True, True)] * 2
