"""Write a demonstration as a thinking model would, and read the answer in what such a model wrote."""

import functools
import logging
import re
from collections.abc import Sequence
from typing import Any

from irltt.policies.prompts.blocks import THINK, Block, block_of, cue_of, lead_of
from irltt.policies.prompts.chat import Options, special_tokens, without_thinking
from irltt.tables.prompts import Demonstration, reasoning_of

logger = logging.getLogger(__name__)

_SWITCHED_OFF = "the prompt closes the reasoning block; to keep it, set chat_template_kwargs={'enable_thinking': True}"
_NO_BLOCK = "this model has no tags for it; to keep it, put it into the content"


class Replies:
    """The form of a model's replies under one set of `chat_template_kwargs`. A `prompt` here is the rendered text."""

    def __init__(self, tokenizer: Any, options: Options) -> None:
        self.block = block_of(tokenizer, options)
        self.cue, self.lead = cue_of(tokenizer, options), lead_of(tokenizer, options)
        switch = without_thinking(tokenizer)
        is_off = (switch and switch.items() <= (options or {}).items()) or self._is_closed(self.cue)
        self.thinks = self._is_open(self.cue) or (self.block.is_known and not is_off)
        self._special = re.compile("|".join(map(re.escape, sorted(special_tokens(tokenizer), key=len, reverse=True))))

    def written(self, prompt: str, text: str, is_chat: bool) -> tuple[str, str]:
        """What the model must write after `prompt` to give a demonstration: all before the answer, and the answer."""
        is_open = self._is_open(prompt)
        if not is_chat and not is_open:
            return "", text
        block, reasoning, answer = self._taken_apart(text, is_open)
        if is_open:
            return _rest_of(block or self.block, reasoning, prompt), answer
        if self._is_closed(prompt):
            return _dropped(reasoning, _SWITCHED_OFF), answer
        if not reasoning and (not block or block.is_templates):
            return self.lead, answer
        if not block and not self.block.is_known:
            return _dropped(reasoning, _NO_BLOCK) + self.lead, answer
        block = block or self.block
        return block.opening + reasoning + block.closing, answer

    def answer_in(self, prompt: str, reply: str, values: Sequence[str] = ()) -> str | None:
        """The answer in a reply that was decoded with its special tokens, or `None` if the reply is all answer.

        A tag that one of the table's `values` holds is not taken for the model's own, unless it begins the reply.
        """
        is_open = self._is_open(prompt)
        is_quoted = any(tag in value for tag in self.block.tags for value in values)
        whole = self.block.opening + reply if is_open else reply
        answer = self.block.answer_in(whole, anywhere=(is_open or self.block.is_known) and not is_quoted)
        answer = THINK.answer_in(answer.removeprefix(self.lead), anywhere=False)  # data has it, whatever the model
        return None if answer == reply and not is_open else self.without_special_tokens(answer)

    def without_special_tokens(self, text: str) -> str:
        return self._special.sub("", text)

    def _taken_apart(self, text: str, is_open: bool) -> tuple[Block | None, str, str]:
        """A demonstration's own block, if it has the model's tags, its reasoning and its answer."""
        beside = text.reasoning if isinstance(text, Demonstration) else ""
        parts = self.block.taken_apart(text, is_open)
        foreign = None if parts or not text.lstrip().startswith(THINK.tags[0]) else THINK.taken_apart(text, is_open)
        _, reasoning, answer = parts or foreign or (None, "", text)
        return parts[0] if parts else None, (reasoning or beside).strip(), answer

    def _is_open(self, prompt: str) -> bool:
        """Only the end of a prompt counts, since the user's own words may hold a tag."""
        by_the_cue = prompt.endswith(self.cue) and self.block.is_open_in(self.cue)
        return by_the_cue or prompt.rstrip().endswith(self.block.tags[0])

    def _is_closed(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.block.tags[1])


def parsed(tokenizer: Any, prompt: Sequence[int], ids: Sequence[int]) -> dict[str, Any] | None:
    """The message that the tokenizer's response template finds in a reply, as TRL takes it; `None` if it finds none."""
    try:
        message = tokenizer.parse_response(list(ids), prefix=list(prompt))
    except (ValueError, TypeError):  # a call of a tool that is not well formed, for one
        return None
    content = message.get("content") or ""
    return message | {"content": content.removesuffix(tokenizer.eos_token) if isinstance(content, str) else content}


def answer_of(message: dict[str, Any] | None) -> str | None:
    """A parsed message's answer, if the parser has found reasoning to part it from."""
    return message["content"] if message and reasoning_of(message) and isinstance(message["content"], str) else None


def _rest_of(block: Block, reasoning: str, prompt: str) -> str:
    """The block, less the beginning that the prompt has written."""
    tag = block.tags[0]
    after_the_tag = "" if prompt.rpartition(tag)[2] else block.opening.partition(tag)[2]
    return after_the_tag + reasoning + block.closing


def _dropped(reasoning: str, reason: str) -> str:
    if reasoning:
        _warn_once(reason)
    return ""


@functools.cache
def _warn_once(reason: str) -> None:
    logger.warning("the demonstrations' reasoning is left out, as %s", reason)
