"""What a model's folder holds: which files belong to it, and those that irltt adds."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from irltt.errors import InputError, reading
from irltt.pretrained.loading import find_file, loading
from irltt.storage.files import read_json, write_json
from irltt.tables.linearize import LINEARIZATION_VERSION

MODEL_FILE = "irltt_config.json"
WEIGHTS_FILE = "reward_weights.json"
STYLE_FILE = "house_style.json"
JUDGE_FILE = "judge.json"
EXAMPLES_FILE = "prompt_examples.json"
RESULTS_FILE = "results.json"
STAGE_FILE = "stage.json"  # what trained a stage of a recipe
DESCRIBED_FILE = "described_texts.jsonl"  # what a recipe wrote for the rows without a description, with their tables
WRITER_FOLDER, WRITER_FILE = "writer", "writer.json"  # the chat model that wrote for a recipe; never uploaded
CARD_FILE = "README.md"
CARD_MARK = "<!-- Written by irltt, and rewritten with each save. Remove this line to keep your own changes. -->"
RUN_STATE_FILE = "irltt_state.json"
_MODEL_FORMAT, _REWARD_FORMAT = 6, 2
ENERGY_KINDS = ("multilabel", "tagging", "programs")  # the tasks of energy networks

# These lists are all that is ever uploaded. Only `EXAMPLES_FILE` holds tables and texts, and it goes only on request.
# `training_args.bin` is not among them: it holds `hub_token` in the clear.
WHOLE_MODEL = ("config.json", "model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json")
ADAPTER = ("adapter_config.json", "adapter_model.safetensors")
TOKENIZER = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"),
    *("vocab.json", "merges.txt", "spiece.model", "tokenizer.model", "sentencepiece.bpe.model"),
    *("source.spm", "target.spm"),
)
_REMOTE_CODE = ("configuration_pointer.py", "modeling_pointer.py", "tokenization_pointer.py")
_OURS = (MODEL_FILE, WEIGHTS_FILE, STYLE_FILE, EXAMPLES_FILE)
MODEL = (*WHOLE_MODEL, *ADAPTER, *_OURS, "generation_config.json", *TOKENIZER, *_REMOTE_CODE)
_TRAINING_STATE = ("trainer_state.json", "optimizer.pt", "scheduler.pt", "scaler.pt", "rng_state*.pth")
CHECKPOINT = (*MODEL, RUN_STATE_FILE, *_TRAINING_STATE)


def predictions_file(folder: Path, split: str) -> Path:
    return folder / f"{split}_predictions.jsonl"


def files_of(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    found = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in found if path.is_file() and any(fnmatchcase(path.name, pattern) for pattern in patterns)]


def has_irltts_card(folder: Path) -> bool:
    return (folder / CARD_FILE).is_file() and CARD_MARK.encode() in (folder / CARD_FILE).read_bytes()


def describe_setback(setback: dict[str, Any]) -> str:
    """Put a stage's record `worse_than_start` into words."""
    return (
        "training made the model worse by its validation {metric}, which was {start:.4g} at the start and is {end:.4g} "
        "for the model that was kept. If that measure is what you need, use the starting model or a lower learning_rate"
    ).format_map(setback)


def describe_evidence(evidence: dict[str, Any]) -> list[str]:
    """Put into sentences what a `SavedReward` was learned from, its best values, its tests and its targets."""
    sentences = [_describe_source(evidence)] if "learner" in evidence else []
    sentences += [f"The best value of {name} is {best:.4g}." for name, best in evidence.get("best", {}).items()]
    if test := evidence.get("held_out_feedback"):
        sentences.append(
            "On {pairs} pairs of texts from tables that it was not fitted to, the learned reward prefers the better "
            "text in {learned:.0%}, and equal weights do in {uniform:.0%}.".format_map(test)
        )
    if test := evidence.get("held_out"):
        sentences.append(
            "On {tables} held-out demonstrations, each among {texts} texts, the learned reward ranks the demonstration "
            "first in {learned:.0%}, and equal weights do in {uniform:.0%}.".format_map(test)
        )
    for name, each in evidence.get("targets", {}).items():
        verb = "was met" if each["reached"] >= each["target"] else "was not met"
        sentences.append(
            f"The target of {each['target']:g} for {name} {verb}: its mean on {each['on']} is {each['reached']:.4g}."
        )
    return sentences


def _describe_source(evidence: dict[str, Any]) -> str:
    counts = {"demonstration": evidence.get("demonstrations", 0), **evidence.get("feedback", {})}
    sources = " and ".join(f"{count} {kind}{'s' * (count != 1)}" for kind, count in counts.items() if count)
    settings = ", ".join(f"{name}={value}" for name, value in evidence.get("settings", {}).items())
    return f"The {evidence['learner']} learner had {sources or 'no evidence'}{f', with {settings}' * bool(settings)}."


@dataclass
class SavedModel:
    """The content of `irltt_config.json`: how the model reads a table, and what its card says."""

    kind: str  # seq2seq, causal, pointer, or one of ENERGY_KINDS
    linearization: int = LINEARIZATION_VERSION
    base_model: str | None = None  # its name on the Hub
    columns: dict[str, Any] = field(default_factory=dict)  # a `Columns`
    stages: list[dict[str, Any]] = field(default_factory=list)  # those that led here, with their validation scores
    card: dict[str, Any] = field(default_factory=dict)  # as the user stated it
    prompt_format: Any = None  # the arguments of a `PromptFormat`, unless the model has its kind's usual one
    chat_template_kwargs: dict[str, Any] | None = None  # a dict, if the model was trained on conversations

    @property
    def has_reward(self) -> bool:
        """Whether its last stage trained on a reward, and so saved reward weights."""
        return any(stage["stage"] in ("rl", "irl") for stage in self.stages[-1:])

    def save(self, folder: Path) -> None:
        write_json(folder / MODEL_FILE, asdict(self), version=_MODEL_FORMAT)

    @classmethod
    def find(cls, name: str, **hub: Any) -> "SavedModel | None":
        """Read it from a folder or the Hub. A model that irltt did not train gives `None`."""
        path = find_file(name, MODEL_FILE, **hub)
        with reading(path, "irltt's description of a model"):
            saved = cls(**read_json(path, newest=_MODEL_FORMAT)) if path else None
        if saved and saved.linearization not in range(1, LINEARIZATION_VERSION + 1):
            raise InputError(f"{name}: has input format {saved.linearization}, which this irltt lacks; upgrade irltt")
        return saved


@dataclass
class SavedWriter:
    """The content of `writer.json`. It holds no address and no key, so a folder cannot choose where rows are sent."""

    model: str
    is_served: bool = False
    instruction: str = ""
    columns: dict[str, Any] = field(default_factory=dict)  # a `Columns`
    tone: list[str] = field(default_factory=list)  # sentences of the user's that the prompt shows
    cleaning: str = ""  # what the user's descriptions lost, in words
    fingerprint: dict[str, str] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        write_json(folder / WRITER_FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "SavedWriter":
        with reading(folder / WRITER_FILE, "irltt's description of a writer"):
            return cls(**read_json(folder / WRITER_FILE))

    @staticmethod
    def folder_in(run: str | Path) -> Path | None:
        """Find the writer's folder, given that or the run's."""
        folders = (Path(run).expanduser(), Path(run, WRITER_FOLDER).expanduser())
        return next((folder for folder in folders if (folder / WRITER_FILE).is_file()), None)

    @classmethod
    def is_all_of(cls, run: str | Path) -> bool:
        """Tell whether a folder has a writer, and no model of its own."""
        return bool(cls.folder_in(run)) and not files_of(Path(run).expanduser(), (*WHOLE_MODEL, *ADAPTER))


@dataclass
class SavedReward:
    """The content of `reward_weights.json`, which describes the reward that trained the model."""

    weights: dict[str, float]
    scaling: dict[str, tuple[float, float]] = field(default_factory=dict)  # eq. 9's extremes
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # of built-in rewards, such as their models
    # Each weight's 95% interval under "intervals", each reward's standard deviation within a table under "spreads",
    # and all that `describe_evidence` puts into words.
    evidence: dict[str, Any] = field(default_factory=dict)
    namesakes: list[str] = field(default_factory=list)  # the user's own rewards that have the names of built-in ones
    directions: dict[str, int] = field(default_factory=dict)  # 1, -1, or 0 where it is unknown
    peaks: dict[str, dict[str, float]] = field(default_factory=dict)  # "best" with "steepness", and "limit"
    is_standardized: bool = False  # whether the total has a spread of about 1 within a table

    def is_built_in(self, name: str, built_in: Collection[str]) -> bool:
        """Tell whether a weight belongs to one of the `built_in` rewards, and not to a user's own of the same name."""
        return name in built_in and name not in self.namesakes

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value or key in ("weights", "scaling", "options")}

    def save(self, folder: Path) -> None:
        write_json(folder / WEIGHTS_FILE, self.to_dict(), version=_REWARD_FORMAT)

    @classmethod
    def find(cls, name: str, **hub: Any) -> "SavedReward":
        """Read it from a folder or the Hub. It has no weights if the model was not trained on a reward."""
        return cls.load(str(path)) if (path := find_file(name, WEIGHTS_FILE, **hub)) else cls({})

    @classmethod
    def load(cls, run: str) -> "SavedReward":
        """`run` is the file itself, a folder, or a model on the Hub."""
        with loading(run):
            path = Path(run) if Path(run).is_file() else find_file(run, WEIGHTS_FILE)
        if path is None:
            raise InputError(f"{run}: has no {WEIGHTS_FILE}; name a run of the stage rl or irl, or of irltt fit")
        with reading(path, "reward weights"):
            return cls.of(read_json(path, newest=_REWARD_FORMAT))

    @classmethod
    def of(cls, content: dict[str, Any]) -> "SavedReward":
        """Undo `to_dict`, after its way through JSON."""
        scaling = {name: (low, high) for name, (low, high) in content.get("scaling", {}).items()}
        known: dict[str, Any] = {each.name: content[each.name] for each in fields(cls) if each.name in content}
        saved = replace(cls(**known), scaling=scaling)
        if not saved.directions:  # in version 1, these two were not built in
            saved.namesakes += [
                name for name in ("fluency", "quality") if name in saved.weights.keys() - saved.namesakes
            ]
        return saved
