"""Give a demonstration the form that it would have if one of TRL's trainers had sampled it.

Any difference in form would be learned as a difference in quality. So a demonstration becomes the tokens that the model
would write, and those are read back as the trainer reads its samples.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import jinja2
from more_itertools import always_iterable, first, takewhile_inclusive
from transformers import ProcessorMixin

from irltt.rewards.reward_set import Completion, NoScore
from irltt.tables.prompts import (
    REASONING_KEYS,
    Conversation,
    Prompt,
    completion_for,
    demonstrations,
    is_conversation,
    last_words,
    reasoning_of,
)

Message = dict[str, Any]
Remark = Callable[[str], None]

_OPEN, _CLOSE = "<think>", "</think>"
_MARK = "Yes"  # stands for an answer, to find what a template puts after one


def demonstration_in(cell: Any, turn: int) -> Message:
    """Return a demonstration as a message with all its fields. Several in one cell take turns."""
    cell = [cell] if isinstance(cell, Mapping) else cell
    given = [each for each in ([cell] if is_conversation(cell) else always_iterable(cell)) if demonstrations([each])]
    chosen = given[turn % len(given)]
    if isinstance(chosen, str):
        return {"role": "assistant", "content": chosen}
    # A data set fills in `None` for the fields that only other rows have.
    return {key: value for key, value in chosen[0].items() if value is not None} | {"content": last_words(chosen)}


def as_sampled(message: Message, beside: Completion, trainer: Any, remark: Remark) -> Completion:
    """Return `message` as a sample for the same prompt as `beside`. Without a trainer, it stays as it was given."""
    prompt = beside.as_given[0]
    if trainer is not None:
        ids, completion = _Sampler(trainer, remark).sample(prompt, message)
    else:
        ids, completion = [], message["content"] if isinstance(prompt, str) else [message]
    return replace(beside, text=last_words(completion), ids=ids, as_given=(prompt, completion))


def withheld_state(columns: Sequence[str], trainer: Any, remark: Remark) -> dict[str, Any]:
    """Return stand-ins for the keywords that tell how a sample came about, and so say nothing of a demonstration."""
    names = {"environments"} & set(columns)
    if getattr(trainer, "rollout_func", None):  # TRL passes its further outputs as if they were the data's columns
        names = set(columns) - set(first(trainer.train_dataset))
    return {name: _Withheld(name, remark) for name in names}


class _Withheld(Sequence[Any]):
    """A reward that reads this gives no scores. Its signature cannot tell whether it will, as most take `**kwargs`."""

    def __init__(self, name: str, remark: Remark) -> None:
        self._name, self._remark = name, remark

    def _read(self, *_: Any, **__: Any) -> NoReturn:
        self._remark(
            f"only samples have {self._name!r}, so the weight of a reward that reads it cannot be learned; set it in "
            "reward_weights, or give that reward to the trainer beside the LearnedReward"
        )
        raise NoScore

    __getitem__ = __len__ = __array__ = _read  # NumPy would swallow what `__len__` raises


class _Sampler:
    """Writes and reads completions with a trainer's own tokenizer, chat template and stop tokens."""

    def __init__(self, trainer: Any, remark: Remark) -> None:
        self.trainer, self.remark = trainer, remark
        self.tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        self.stops = getattr(trainer, "eos_token_ids", None) or [self.tokenizer.eos_token_id]

    def sample(self, prompt: Prompt, message: Message) -> tuple[list[int], Prompt]:
        """Return the ids and the completion that a reward would get if the model had written `message`."""
        opening = prompt if isinstance(prompt, str) else self._render(prompt, add_generation_prompt=True)
        before = self._encode(opening)
        text = self._by_template(prompt, opening, message) or self._by_hand(opening, message) + self._ending(prompt)
        # Some tokenizers put a space before a text that stands alone, and some merge tokens across the seam.
        both = self._encode(opening + text)
        ids = both[len(before) :] if both[: len(before)] == before else self._encode(text)
        ids = list(takewhile_inclusive(lambda token: token not in self.stops, [*ids, self.tokenizer.eos_token_id]))
        completion, reasoning = self._read(prompt, before, ids), _split(message)[0].strip()
        if reasoning not in text and not opening.rstrip().endswith(_CLOSE):
            self._restore(reasoning, completion)
        return ids, completion

    def _by_template(self, prompt: Prompt, opening: str, message: Message) -> str:
        """The turn as the chat template writes it; or nothing, if it drops the reasoning or begins otherwise."""
        if isinstance(prompt, str):
            return ""
        try:
            whole = self._render([*prompt, message])
        except jinja2.TemplateError:  # some refuse their own tags in a message's content
            return ""
        turn = whole.removeprefix(opening)
        return turn if whole.startswith(opening) and _split(message)[0].strip() in turn else ""

    def _by_hand(self, opening: str, message: Message) -> str:
        """Write the turn as a model would go on from `opening`, which may have opened or closed its reasoning."""
        (reasoning, answer), content = _split(message), message["content"]
        if opening.rstrip().endswith(_CLOSE):
            return answer
        if opening.rstrip().endswith(_OPEN):
            return f"{reasoning.strip()}\n{_CLOSE}\n\n{answer}"
        if reasoning and _CLOSE not in content and _CLOSE in self.tokenizer.get_added_vocab():
            return f"{_OPEN}\n{reasoning.strip()}\n{_CLOSE}\n\n{answer}"
        return content

    def _restore(self, reasoning: str, completion: Prompt) -> None:
        """Put reasoning that could not be written as tokens into the field where a parsed sample has its own."""
        fields = (getattr(self.tokenizer, "response_template", None) or {}).get("fields", ())
        key = first((key for key in REASONING_KEYS if key in fields), None)
        if key and self._parses and not isinstance(completion, str):
            completion[0][key] = reasoning
        else:
            self.remark("the chat template drops a demonstration's reasoning; for rewards to see it, put it in content")

    def _ending(self, prompt: Prompt) -> str:
        if isinstance(prompt, str):
            return ""
        return self._render([*prompt, {"role": "assistant", "content": _MARK}]).rpartition(_MARK)[2]

    def _read(self, prompt: Prompt, before: list[int], ids: list[int]) -> Prompt:
        if self._parses and not isinstance(prompt, str):
            from trl.chat_template_utils import parse_response

            return [parse_response(self.tokenizer, ids, prefix=before, tools=self.trainer.tools)]
        return completion_for(prompt, self.tokenizer.decode(ids, skip_special_tokens=True))

    @property
    def _parses(self) -> bool:
        """Only the trainers that can call tools parse a response, and `RLOOTrainer` is not among them."""
        can_parse = any(getattr(self.tokenizer, name, None) for name in ("response_template", "response_schema"))
        return can_parse and hasattr(self.trainer, "tools")

    def _render(self, messages: Conversation, **options: Any) -> str:
        writer = self.tokenizer
        if isinstance(self.trainer.processing_class, ProcessorMixin):
            from trl.data_utils import prepare_multimodal_messages

            writer, messages = self.trainer.processing_class, prepare_multimodal_messages(messages)
        options |= getattr(self.trainer.args, "chat_template_kwargs", None) or {}
        options |= {"chat_template": getattr(self.trainer, "chat_template", None), "tokenize": False}
        return writer.apply_chat_template(messages, **options)

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=False, verbose=False)


def _split(message: Message) -> tuple[str, str]:
    """Return a message's reasoning, from a field of its own or from the content, and its answer."""
    inline, close, answer = message["content"].rpartition(_CLOSE)
    reasoning = reasoning_of(message) or inline.rpartition(_OPEN)[2]
    return reasoning, answer.lstrip() if close else answer
