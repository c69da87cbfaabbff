"""`Policy`: one interface over seq2seq models, causal models and the pointer-generator."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from more_itertools import always_iterable
from torch import Tensor, nn
from transformers import GenerationConfig, LogitsProcessorList, PreTrainedModel, PreTrainedTokenizerBase

from irltt.errors import InputError
from irltt.packed.language import WeightedSequence
from irltt.policies.balancing import balancing_losses
from irltt.policies.decoding import OWN_SETTINGS
from irltt.policies.modes import evaluating, through
from irltt.policies.prompts import chat
from irltt.policies.prompts.examples import PromptExamples
from irltt.policies.prompts.format import CUED, PromptFormat
from irltt.policies.sampling import Decoder, Sample, draw
from irltt.policies.search import BeamSearch, NoLoops
from irltt.policies.spelling import decode_cut_off, decode_whole
from irltt.tables.example import Table
from irltt.tables.linearize import LINEARIZATION_VERSION
from irltt.tables.prompts import Prompt, completion_for, prompt_of


@dataclass
class Scores:
    """The log-probability and the penalty of each sequence, each summed over its tokens."""

    log_probs: Tensor
    penalties: Tensor  # the model's own addition to the cross-entropy: coverage, for the pointer-generator


class Policy(ABC):
    """A model with its tokenizer, behind the few methods that training and generation need.

    `sample` draws texts, `loss` and `log_probs` score given texts, and `generate` decodes. Each takes the model's fast
    path (`irltt.packed`) if it has one, and otherwise the model's own forward pass, through a subclass's methods.
    """

    kind: str
    learning_rates: dict[str, float]  # the defaults for maximum likelihood ("mle") and for policy gradient ("rl")
    prompt_format = PromptFormat()
    rows_per_pass = 16  # the plain path scores this many sequences of like length at a time
    loop_length = 12  # with `block_loops`, a text may not repeat this many tokens, which is more than most values take
    unpredicted_id = -1  # a target token that the decoder reads, but that has no probability

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self.adapter: Any = None  # the `PeftModel` around `model`, if there is one
        self.fast = True  # whether to take a fast path, if the model has one
        self.linearization = LINEARIZATION_VERSION  # a saved model keeps the one that it was trained on
        self.end_id: int = tokenizer.eos_token_id  # the token that the model is taught to end a text with
        self.further_stop_ids: list[int] = []  # those of one call; see `also_stopping_at`
        self.chat_template_kwargs: dict[str, Any] | None = None  # a dict, once the data holds conversations
        self.decoding_changes: dict[str, Any] = {}  # to the generation config, for as long as the model trains
        self.balancing = 0.0  # the weight in `loss` of a mixture of experts' balancing loss
        self.examples = PromptExamples()  # what a prompt's examples are chosen from
        self._special_tokens: tuple[str, ...] = ()  # the tokenizer's, if the prompt's template uses any of them

    def set_input_format(self, linearization: int, prompt_format: Any = None) -> None:
        """`prompt_format` is anything that `PromptFormat.of` takes. Without it, the kind of model has its own."""
        self.linearization = linearization
        if prompt_format is None:
            return
        self.prompt_format = PromptFormat.of(prompt_format)
        special = chat.special_tokens(self.tokenizer)
        is_used = self.prompt_format.chat or any(token in self.prompt_format.template for token in special)
        self._special_tokens = special if is_used else ()
        earlier_end, self.end_id = self.end_id, self.tokenizer.eos_token_id
        if self.prompt_format.chat:
            self.end_id = chat.end_of_turn(self.tokenizer, self.chat_template_kwargs)
        if end := self.prompt_format.end_token:
            ids = self.tokenizer(end, add_special_tokens=False, split_special_tokens=False)["input_ids"]
            if len(ids) != 1:
                raise InputError(f"prompt_format: end_token must be one token of this model, and {end!r} is {len(ids)}")
            self.end_id = ids[0]
        if earlier_end not in (self.end_id, self.tokenizer.eos_token_id):  # it belonged to the format that is replaced
            self.model.generation_config.eos_token_id = [stop for stop in self.stop_ids if stop != earlier_end]

    def instruct(self, instruction: str | None, num_examples: int | None, is_new: bool) -> None:
        """Change the prompt's instruction and its number of examples. `None` keeps either as it is.

        A model that `is_new` has not been taught a format. It gets its chat template, or a cue between the examples.
        """
        given = {"instruction": instruction, "num_examples": num_examples}
        changed = replace(self.prompt_format, **{key: value for key, value in given.items() if value is not None})  # type: ignore[arg-type]
        if is_new and self.kind == "causal" and self.tokenizer.chat_template:
            changed = replace(changed, template=PromptFormat.template, chat=True)
        elif is_new and changed.num_examples:
            changed = replace(changed, template=CUED)
        if changed != self.prompt_format:
            self.set_input_format(self.linearization, changed)

    def frozen_copy(self) -> "Policy":
        """Copy the policy as it is now, for the KL penalty. Weights that do not train are shared, and not copied."""
        shared = {id(weight): weight for weight in self.model.parameters() if not weight.requires_grad}
        frozen = copy.copy(self)
        frozen.model, frozen.adapter = copy.deepcopy(self.model, shared).requires_grad_(False).eval(), None
        return frozen

    def prompt(self, table: Table) -> str:
        return chat.render(self.tokenizer, self._prompt(table), self.chat_template_kwargs)

    def _prompt(self, table: Table) -> Prompt:
        if own := prompt_of(table):
            return own
        examples = self.examples.choose(table, self.prompt_format.num_examples)
        return self.prompt_format.whole(table, examples, self.linearization, self._special_tokens)

    def encode(self, tables: Sequence[Table]) -> dict[str, Tensor]:
        """The model's inputs, padded, on its device."""
        return dict(self._tokenize(tables, padding=True, return_tensors="pt").to(self.model.device))

    def input_length(self, table: Table) -> int:
        return len(self._tokenize([table])["input_ids"][0])

    def can_spell(self, table: Table) -> bool:
        return self.tokenizer.unk_token_id not in self._tokenize([table])["input_ids"][0]

    @property
    def stop_ids(self) -> list[int]:
        """The tokens that end a text: the tokenizer's, the prompt format's and those of the generation config."""
        configured = always_iterable(self.model.generation_config.eos_token_id)
        return list(dict.fromkeys([self.tokenizer.eos_token_id, self.end_id, *configured, *self.further_stop_ids]))

    def also_stopping_at(self, ids: int | Sequence[int] | None) -> "Policy":
        """The same model, as a policy whose texts end at these tokens too."""
        policy = copy.copy(self)
        policy.further_stop_ids = [*self.further_stop_ids, *always_iterable(ids)]
        return policy

    @property
    def forced_id(self) -> int | None:
        """The token that every sample begins with, if there is one."""
        return None

    @property
    def thinks(self) -> bool:
        """Whether the model may reason before it answers."""
        return False

    def is_cut_off(self, ids: Sequence[int]) -> bool:
        """Whether a text reached the length limit before its end token."""
        return ids[-1] not in self.stop_ids

    @property
    def vocabulary_size(self) -> int:
        return self.model.config.get_text_config(decoder=True).vocab_size

    @property
    def max_positions(self) -> int | None:
        return getattr(self.model.config, "max_position_embeddings", None)

    @abstractmethod
    def room(self, input_length: int) -> int | None:
        """How many tokens can be written for an input of this length; `None` if there is no limit."""

    @abstractmethod
    def target(self, table: Table, text: str) -> list[int]:
        """The ids that spell `text`, with the end token."""

    def without_reasoning(self, table: Table, text: str) -> str:
        """The part of a reference that `decode` would take for the text."""
        return text

    def target_size(self, ids: Sequence[int]) -> int:
        return len(ids) - ids.count(self.unpredicted_id)

    def decode(self, table: Table, ids: Sequence[int]) -> str:
        """The text that `ids` spell. Its end token is no part of it, and neither is a half-written character."""
        if prompt_of(table):
            return self._as_in_trl(ids)
        if ids and self.is_cut_off(ids):
            return decode_cut_off(self.tokenizer, ids, table)
        return decode_whole(self.tokenizer, ids[:-1])

    def completion(self, table: Table, ids: Sequence[int]) -> Prompt:
        """The answer to a prompt in the form in which TRL passes it to a reward, with any reasoning."""
        return completion_for(self._prompt(table), self._as_in_trl(ids))

    def _as_in_trl(self, ids: Sequence[int]) -> str:
        """There a completion keeps the space that joins it to its prompt."""
        return self.tokenizer.decode(ids if not ids or self.is_cut_off(ids) else ids[:-1], skip_special_tokens=True)

    def sample(
        self,
        tables: Sequence[Table],
        uniforms: Tensor,
        temperature: float = 1.0,
        to_the_limit: bool = False,
        min_p: float = 0.0,
    ) -> list[Sample]:
        """Draw `uniforms.shape[1]` samples for each table, of at most `uniforms.shape[2]` tokens."""
        with evaluating(self.model):
            stops = [] if to_the_limit else self.stop_ids
            writer = self._writer(tables, uniforms.shape[2])
            return draw(writer, uniforms.to(self.model.device), stops, temperature, self.forced_id, min_p)

    @torch.no_grad()
    def log_probs(self, tables: Sequence[Table], texts: Sequence[WeightedSequence]) -> Tensor:
        if path := self.fast and self.fast_path():
            return path.log_probs(self._fast_inputs(tables), texts)
        return self.score(tables, texts).log_probs

    def loss(
        self, tables: Sequence[Table], texts: Sequence[WeightedSequence], wrapper: nn.Module | None = None
    ) -> Tensor:
        """Compute Σ weight · (penalty - log q) over the texts. Texts that weigh nothing are skipped."""
        texts = [text for text in texts if text.weight] or texts[:1]  # every process has to run a backward pass
        numbers = {owner: number for number, owner in enumerate(dict.fromkeys(text.owner for text in texts))}
        tables, texts = [tables[owner] for owner in numbers], [replace(t, owner=numbers[t.owner]) for t in texts]
        if self.balancing:  # a packed pass would count the tokens that texts share only once
            with balancing_losses(self.model) as losses:
                loss = self._plain_loss(tables, texts, wrapper)
            return loss + self.balancing * bool(texts[0].weight) * torch.stack(losses).mean()
        if path := self.fast and self.fast_path():
            return through(wrapper, lambda: path.loss(self._fast_inputs(tables), texts))
        return self._plain_loss(tables, texts, wrapper)

    def _plain_loss(
        self, tables: Sequence[Table], texts: Sequence[WeightedSequence], wrapper: nn.Module | None
    ) -> Tensor:
        scores = self.score(tables, texts, wrapper)
        weights, penalized = scores.log_probs.new_tensor([[text.weight, text.penalized] for text in texts]).T
        return (weights * (penalized * scores.penalties - scores.log_probs)).sum()

    def score(
        self, tables: Sequence[Table], texts: Sequence[WeightedSequence], wrapper: nn.Module | None = None
    ) -> Scores:
        """Score each text for `tables[text.owner]`, by the model's own forward pass.

        `wrapper` is the module that DDP has put around the model, if there is one.
        """
        forward, memory = wrapper or self.model, self._read(self.encode(tables))
        order = torch.tensor(sorted(range(len(texts)), key=lambda row: len(texts[row].ids)))
        passes = order.tensor_split(-(-len(order) // self.rows_per_pass))
        sums = torch.cat([self._score_pass(forward, memory, [texts[row] for row in rows]) for rows in passes])
        return Scores(*sums[order.argsort()].unbind(1))

    def _score_pass(self, forward: nn.Module, memory: Any, texts: Sequence[WeightedSequence]) -> Tensor:
        """Each text's log-probability and penalty, from one forward pass: (texts, 2)."""
        rows = [torch.tensor(text.ids) for text in texts]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1).to(self.model.device)
        mask, owners = ids >= 0, ids.new_tensor([text.owner for text in texts])
        logits, penalties = self._logits(forward, memory, owners, ids.clamp(min=0), mask)
        targets, token_rows = ids[mask], mask.nonzero()[:, 0]
        if any(text.temperature != 1 for text in texts):
            logits = logits / torch.tensor([text.temperature for text in texts], device=ids.device)[token_rows, None]
        nll = nn.functional.cross_entropy(logits.float(), targets, reduction="none", ignore_index=self.unpredicted_id)
        penalties = torch.zeros_like(nll) if penalties is None else penalties * (targets != self.unpredicted_id)
        return nll.new_zeros(len(texts), 2).index_add(0, token_rows, torch.stack([-nll, penalties], 1))

    def generate(self, tables: Sequence[Table], block_loops: bool | None = None, **settings: Any) -> list[list[int]]:
        """Decode with the model's `generation_config`, changed by `settings`. Each result ends at its end token."""
        inputs, stops = self.encode(tables), self.also_stopping_at(settings.get("eos_token_id")).stop_ids
        settings = self.decoding_changes | settings | {"eos_token_id": stops, "block_loops": block_loops}
        with evaluating(self.model):
            prefixes = self._prefixes(inputs)
            if (search := self.search_for(self._for_transformers(settings, prefixes))) and self._searches_by_itself():
                return search.run(self._writer(tables, search.max_new_tokens), prefixes)
            rows = self._generate(inputs, settings)
        ends = [min((row.index(stop) for stop in stops if stop in row), default=len(row)) for row in rows]
        return [row[: end + 1] for row, end in zip(rows, ends, strict=True)]

    def _searches_by_itself(self) -> bool:
        return bool(self.fast and self.fast_path())

    def _generate(self, inputs: dict[str, Tensor], settings: dict[str, Any]) -> list[list[int]]:
        prefixes = self._prefixes(inputs)
        written = self.model.generate(**inputs, **self._for_transformers(settings, prefixes))
        return written[:, prefixes.shape[1] :].tolist()

    def _for_transformers(self, settings: dict[str, Any], prefixes: Tensor) -> dict[str, Any]:
        """The settings, with a logits processor in the place of `block_loops`."""
        own = {name: value for name, value in settings.items() if name != "block_loops"}
        if self.blocks_loops(settings):
            given, no_loops = own.get("logits_processor") or [], NoLoops(self.loop_length, prefixes.shape[1])
            own["logits_processor"] = LogitsProcessorList([*given, no_loops])
        return own

    def generate_from(self, tables: Sequence[Table], openings: Sequence[str], **settings: Any) -> list[list[int]]:
        """Decode texts that begin with the given words. Settings beyond a plain search leave the beginning free."""
        stops = self.also_stopping_at(settings.get("eos_token_id")).stop_ids
        if self.blocks_loops(settings) or not (search := self.search_for(settings | {"eos_token_id": stops})):
            return self.generate(tables, **settings)
        forced = [self.target(table, text)[:-1] if text else [] for table, text in zip(tables, openings, strict=True)]
        with evaluating(self.model):
            writer = self._writer(tables, search.max_new_tokens)
            return search.run(writer, self._prefixes(self.encode(tables)), forced)

    def blocks_loops(self, settings: dict[str, Any]) -> bool:
        given = settings.get("block_loops")
        return bool(getattr(self.model.generation_config, "block_loops", False) if given is None else given)

    def search_for(self, settings: dict[str, Any]) -> BeamSearch | None:
        """The greedy or beam search that the saved settings and these describe, if they ask for no more than that."""
        merged = {"eos_token_id": self.stop_ids} | self.model.generation_config.to_diff_dict() | settings
        return BeamSearch.of({name: value for name, value in merged.items() if name not in OWN_SETTINGS})

    def set_decoding(self, **settings: Any) -> None:
        """Replace the decoding settings: a pretrained model's (forced tokens, banned n-grams) were for another task.

        Its end tokens stay, and any in `settings` are added to them.
        """
        stops = self.also_stopping_at(settings.get("eos_token_id")).stop_ids
        defaults = {
            "bos_token_id": self.tokenizer.bos_token_id,
            "pad_token_id": self.tokenizer.pad_token_id,
            "decoder_start_token_id": self.model.generation_config.decoder_start_token_id,
            "do_sample": False,
            "use_cache": True,
        }
        ends = {"eos_token_id": stops if len(stops) > 1 else self.end_id}
        self.model.generation_config = GenerationConfig(**defaults | settings | ends)

    def _writer(self, tables: Sequence[Table], max_length: int) -> Decoder:
        if path := self.fast and self.fast_path():
            return path.decoder(self._fast_inputs(tables), max_length)
        return self._decoder(self.encode(tables))

    def _fast_inputs(self, tables: Sequence[Table]) -> Any:
        return self._tokenize(tables)["input_ids"]

    def _tokenize(self, tables: Sequence[Table], **settings: Any) -> Any:
        if self.prompt_format.chat or any(map(prompt_of, tables)):
            return chat.tokenize(self.tokenizer, list(map(self._prompt, tables)), self.chat_template_kwargs, **settings)
        if self._special_tokens:  # `prompt` has broken up those in the cells
            settings["split_special_tokens"] = False
        return self.tokenizer([self.prompt(table) for table in tables], verbose=False, **settings)

    def fast_path(self) -> Any:
        """The model's fast path, or `None`. It is looked up each time, as an adapter or a hook can change it."""
        return None

    @abstractmethod
    def _decoder(self, inputs: dict[str, Tensor]) -> Decoder: ...

    @abstractmethod
    def _prefixes(self, inputs: dict[str, Tensor]) -> Tensor:
        """The tokens that `generate` puts before each text."""

    @abstractmethod
    def _read(self, inputs: dict[str, Tensor]) -> Any:
        """Do the work that all the sequences of a table share, such as running the encoder."""

    @abstractmethod
    def _logits(
        self, forward: nn.Module, memory: Any, owners: Tensor, ids: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """The logits (tokens, vocabulary) that predict `ids[mask]`, and a penalty for each token if there is one."""


@contextmanager
def logits_only_at(model: PreTrainedModel, mask: Tensor) -> Iterator[None]:
    """Make the output layer see only the positions in `mask` (rows, length), as a single row.

    A hook keeps whatever the model does around that layer, such as scaling, a bias or a cap.
    """
    hook = model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: inputs[0][mask][None])
    try:
        yield
    finally:
        hook.remove()
