"""Push to and download from a model's repository on the Hub. Only the files that `saved.py` lists are uploaded."""

import json
import logging
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, get_token
from huggingface_hub.errors import HfHubHTTPError

from irltt.errors import InputError
from irltt.hub.card import is_users_own, render_card, stated_metadata
from irltt.hub.reward_card import reward_card
from irltt.pretrained.model_files import require_whole
from irltt.pretrained.saved import (
    ADAPTER,
    CARD_FILE,
    CHECKPOINT,
    EXAMPLES_FILE,
    MODEL,
    MODEL_FILE,
    RESULTS_FILE,
    STYLE_FILE,
    WEIGHTS_FILE,
    SavedReward,
    files_of,
)

logger = logging.getLogger(__name__)

LAST_CHECKPOINT = "last-checkpoint"
_REWARD = (WEIGHTS_FILE, STYLE_FILE)


@contextmanager
def _reporting(what: str, cure: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the client raises its own errors, its HTTP library's and the system's
        reason = " ".join(str(error).split())[:300]
        raise InputError(f"{what} ({reason}); {cure}") from error


def check_card(folder: Path, stated: dict[str, Any]) -> None:
    """Ask the Hub whether it accepts the metadata that the user has stated, or has put in a card of their own."""
    if is_users_own(folder) or stated.keys() - {"description"}:
        with _reporting("the Hub does not accept the model card's metadata", "mend it, in model_card or README.md"):
            own = (folder / CARD_FILE).read_text(encoding="utf-8") if is_users_own(folder) else None
            ModelCard(own or f"---\n{stated_metadata(stated).to_yaml()}\n---\n").validate()


class Repository:
    """A repository on the Hub, to which a run's model is pushed."""

    def __init__(
        self,
        name: str,
        token: str | None = None,
        private: bool | None = None,
        revision: str | None = None,
        with_examples: bool = False,
    ):
        """Create the repository if need be, so that a missing or wrong token shows before any work.

        The example rows of a model's prompt are the user's data, so they are pushed only `with_examples`.
        """
        self.withheld = () if with_examples else (EXAMPLES_FILE,)
        if not (token or get_token()):
            raise InputError("pushing to the Hub needs a token; run `hf auth login`, or set HF_TOKEN")
        self.api, self.revision = HfApi(token=token), revision
        with _reporting(f"cannot open {name} on the Hub", "check the name, the token's rights and the connection"):
            self.name = self.api.create_repo(name, private=private, exist_ok=True).repo_id
            if private and self.api.model_info(self.name).private is False:
                cure = "make it private in its settings on the Hub, name another, or do not ask for a private one"
                raise InputError(f"{self.name}: is public, so nothing is uploaded; {cure}")
            if revision not in (None, "main"):
                self.api.create_branch(self.name, branch=revision, exist_ok=True)
            info = self.api.model_info(self.name, revision=revision)
        with _reporting(f"this token cannot write to {self.name}", "use a token with write access to it"):
            self._check_access()
        # A push deletes the model files that are there already, unless it replaces them.
        names = [file.rfilename for file in info.siblings or []]
        self._pushed = {name for name in names if any(fnmatchcase(name, own) for own in (*MODEL, RESULTS_FILE))}

    def _check_access(self) -> None:
        """`create_repo` passes over a refusal if the repository exists, so a read-only token has not shown yet."""
        try:
            self.api.auth_check(self.name, write=True)
        except HfHubHTTPError as error:
            if error.response.status_code != 404:
                raise
            # This server has no such check. The first request of a push, which stores nothing, is refused likewise.
            self.api.preupload_lfs_files(self.name, [CommitOperationAdd(MODEL_FILE, b"{}")], revision=self.revision)

    def push(
        self, run: Path, message: str, model: Path | None = None, checkpoint: tuple[Path, str] | None = None
    ) -> Any:
        """Upload the run's model, or that in `model`, in one commit. `checkpoint` is a folder and its name there."""
        require_whole(str(folder := model or run))  # it is to replace the model on the Hub
        files: dict[str, Path | bytes] = {path.name: path for path in self._files(folder, (*MODEL, RESULTS_FILE))}
        gone, own = self._pushed - files.keys(), set(files)  # an old adapter would shadow a whole model
        if is_users_own(run):
            files[CARD_FILE] = run / CARD_FILE
        elif MODEL_FILE in files:  # a user's own kind of trainer may write neither
            files[CARD_FILE] = render_card(folder, self.name).encode()
        if checkpoint:
            files |= {f"{checkpoint[1]}/{path.name}": path for path in self._files(checkpoint[0], CHECKPOINT)}
        if model is None:
            _warn_of_local_base(folder)
            if files_of(folder, self.withheld):
                logger.info("The prompt's example rows stay here; --with-examples or hub_push_examples would push them")
        branch = ["--revision", self.revision] if self.revision else []
        retry = shlex.join(["irltt", "push", str(run), self.name, *branch, *["--with-examples"] * (not self.withheld)])
        with _reporting(f"the push to {self.name} failed", f"the run is safe on disk, and `{retry}` tries again"):
            commit = self._commit(files, gone, message)
        self._pushed = own
        return commit

    def push_reward(self, folder: Path) -> Any:
        """Upload a reward by itself, with a card."""
        if self._pushed - set(_REWARD):
            raise InputError(f"{self.name}: holds a model, whose reward must stay with it; name another repository")
        files: dict[str, Path | bytes] = {path.name: path for path in files_of(folder, _REWARD)}
        card = reward_card(SavedReward.load(str(folder)), self.name).encode()
        files[CARD_FILE] = folder / CARD_FILE if is_users_own(folder) else card
        with _reporting(f"the push to {self.name} failed", "try again"):
            return self._commit(files, self._pushed - files.keys(), "Upload a reward with irltt")

    def _commit(self, files: dict[str, Path | bytes], gone: set[str], message: str) -> Any:
        operations: list[Any] = [CommitOperationAdd(name, item) for name, item in files.items()]
        operations += map(CommitOperationDelete, gone)
        return self.api.create_commit(self.name, operations, commit_message=message, revision=self.revision)

    def _files(self, folder: Path, patterns: tuple[str, ...]) -> list[Path]:
        return [path for path in files_of(folder, patterns) if path.name not in self.withheld]


def _warn_of_local_base(folder: Path) -> None:
    for path in files_of(folder, ADAPTER[:1]):
        if Path(base := json.loads(path.read_bytes())["base_model_name_or_path"] or ".").is_dir():
            logger.warning("this adapter's base is the local folder %s, which others lack; set merge_adapter", base)


def download_checkpoint(name: str, output_dir: Path, token: str | None, revision: str | None) -> Path:
    """Put the newest pushed checkpoint into `output_dir`, with the best model so far beside it."""
    api = HfApi(token=token)

    def fetch(source: str, target: Path, patterns: tuple[str, ...]) -> None:
        wanted = [f"{source}/{pattern}".lstrip("/") for pattern in patterns]
        snapshot = Path(api.snapshot_download(name, revision=revision, allow_patterns=wanted))
        target.mkdir(parents=True, exist_ok=True)
        for path in files_of(snapshot / source, patterns):
            shutil.copyfile(path, target / path.name)

    with _reporting(f"{name} is no checkpoint's folder, and cannot be read from the Hub", "check the name"):
        folders = {file.partition("/")[0] for file in api.list_repo_files(name, revision=revision)}
        numbered = sorted((int(found[1]), found[0]) for f in folders if (found := re.fullmatch(r"checkpoint-(\d+)", f)))
        if LAST_CHECKPOINT not in folders and not numbered:
            raise InputError(f"{name} holds no checkpoint; only hub_strategy checkpoint or all_checkpoints pushes them")
        source = LAST_CHECKPOINT if LAST_CHECKPOINT in folders else numbered[-1][1]
        state_file = api.hf_hub_download(name, f"{source}/trainer_state.json", revision=revision)
        state = json.loads(Path(state_file).read_bytes())
        checkpoint = output_dir / f"checkpoint-{state['global_step']}"
        fetch(source, checkpoint, CHECKPOINT)
        if (best := state["best_global_step"]) not in (None, state["global_step"]):
            folder = f"checkpoint-{best}"  # if it was not pushed, the best model is the one at the root
            fetch(folder if folder in folders else "", output_dir / folder, MODEL)
    return checkpoint
