"""A user's program that meets a busy Hub, a token that cannot write and a card that is refused."""

import json
import logging
import time
from pathlib import Path

from helpers import make_trainer
from huggingface_hub import HfApi

from irltt import TableToText
from irltt.cli import main
from irltt.errors import InputError

time.sleep = lambda _: None  # the client waits between its retries
logging.basicConfig(filename="warnings.log", level=logging.WARNING)


def outcome(work, *arguments, **keywords):
    try:
        work(*arguments, **keywords)
    except InputError as error:
        return str(error)
    return "done"


report = {
    name: outcome(TableToText.from_pretrained, f"me/{name}") for name in ("429", "503", "undecoded", "cut", "nobodys")
}
report["start"] = outcome(make_trainer, "me/503", "out", stage="mle")
report["revision"] = TableToText.from_pretrained("me/whole", revision="v1").columns.ignore_columns
Path("lamp.jsonl").write_text('{"name": "Alva"}')
report["flag"] = [main(["generate", "me/whole", "lamp.jsonl", "--revision", revision]) for revision in ("v1", "v2")]

pushing = {"stage": "mle", "push_to_hub": True}
report["read_only"] = outcome(
    make_trainer, "pointer", "whole", hub_model_id="me/whole", hub_token="hf_reader", **pushing
)
report["no_check"] = outcome(make_trainer, "pointer", "429", hub_model_id="me/429", hub_token="hf_reader", **pushing)
report["licence"] = outcome(make_trainer, "pointer", "new", model_card={"license": "mine"}, **pushing)
Path("own").mkdir()
Path("own/README.md").write_text("---\nlicense: mine\n---\nMy model.")
report["own_card"] = outcome(make_trainer, "pointer", "own", **pushing)
report["recipes_card"] = [
    main(["train", "quickstart", "--output_dir", "own", "--push_to_hub"]),
    Path("own/stages").exists(),
]
report["public"] = outcome(make_trainer, "pointer", "whole", hub_private_repo=True, **pushing)
before = HfApi().model_info("me/whole").sha
report["public_push"] = [main(["push", "whole", "me/whole", "--private"]), HfApi().model_info("me/whole").sha == before]
Path("report.json").write_text(json.dumps(report))
