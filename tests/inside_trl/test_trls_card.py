"""The learned weights are on the card that TRL writes, and in a file beside it."""

import json
from pathlib import Path

import pytest
from chatting import chat_model
from grpo_user import run
from helpers import python
from huggingface_hub import ModelCard
from lxml import html
from markdown_it import MarkdownIt
from stand_in_hub import StandInHub

from irltt.hub.reward_card import with_reward_section
from irltt.metrics.names import weight_rows
from irltt.pretrained.saved import SavedReward, describe_evidence


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))


def shown(markdown):
    return html.fromstring(MarkdownIt().enable("table").render(markdown))


def rows_in(markdown):
    return [[cell.text_content() for cell in row] for row in shown(markdown).xpath("//tbody/tr")]


@pytest.mark.parametrize(("kind", "saves"), [("GRPO", "steps"), ("RLOO", "no")])
def test_every_saved_model_has_the_last_weights_on_trls_card(model, tmp_path, kind, saves):
    trainer, reward = run(model, tmp_path / "run", kind, max_steps=3, save_strategy=saves)
    trainer.save_model(tmp_path / "other")
    for folder in (tmp_path / "run", tmp_path / "other"):
        card = ModelCard.load(folder / "README.md")
        assert "trl" in card.data.tags
        assert rows_in(card.text) == weight_rows(reward.weights, reward.evidence)
        assert all(sentence in shown(card.text).text_content() for sentence in describe_evidence(reward.evidence))
        assert SavedReward.load(str(folder)).weights == reward.weights


def test_a_users_own_card_stays(model, tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    run(model, tmp_path, max_steps=1, save_strategy="no")[0].save_model()
    assert (tmp_path / "README.md").read_text() == "Mine."


def test_each_push_has_the_weights(model, tmp_path):
    hub = StandInHub()
    try:
        python(Path(__file__).with_name("grpo_pusher.py"), model, cwd=tmp_path, env=hub.environment(tmp_path / "home"))
    finally:
        hub.shutdown()
        hub.server_close()
    assert {"README.md", "reward_weights.json"} <= set(hub.commits["me/tuned"][0])
    card, saved = hub.files["me/tuned"]["README.md"].decode(), json.loads(hub.files["me/tuned"]["reward_weights.json"])
    assert "me/chats" in card
    assert rows_in(card) == weight_rows(saved["weights"], saved["evidence"])


@pytest.mark.parametrize("name", ["a|b", "<img src=x>", "[a](b) *c* `d` \\1", "<!-- End of irltt's section. -->"])
def test_a_rewards_name_stays_text(name):
    evidence = {"intervals": {name: [0, 2]}, "spreads": {name: 1}}
    evidence["targets"] = {name: {"target": 1, "reached": 2, "on": "the samples"}}
    for reward in (SavedReward({name: 1.0}), SavedReward({name: 1.0}, evidence=evidence)):
        card = with_reward_section("# Title\n", reward)
        assert rows_in(card)[0][:2] == [name, "1.000"]
        assert with_reward_section(card, reward) == card
    assert f"for {name} was met" in shown(with_reward_section("", reward)).text_content()
