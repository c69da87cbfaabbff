"""Find out how a model marks its reasoning, and tell the reasoning in a text from the answer."""

import re
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from irltt.errors import InputError
from irltt.policies.prompts.chat import Options, render
from irltt.tables.prompts import REASONING_KEYS

_QUESTION, _THOUGHT, _ANSWER = "Which?", "Perhaps", "Certainly"  # words to find again in what a template writes
_LAST_TAG = re.compile(r"[<\[◁][^<\[◁]*\Z")


@dataclass(frozen=True)
class Block:
    """What stands before and after a model's reasoning, with its white space.

    Example:
        >>> THINK.answer_in("<think>It is oak.</think> A lamp."), THINK.answer_in("<think>It is")
        ('A lamp.', '')
    """

    opening: str
    closing: str
    is_known: bool = True  # whether the model's tokenizer knows of it
    is_templates: bool = False  # whether the chat template writes it, from a message's reasoning

    @property
    def tags(self) -> tuple[str, str]:
        return self.opening.strip(), self.closing.strip()

    def is_open_in(self, text: str) -> bool:
        return text.rfind(self.tags[0]) > text.rfind(self.tags[1])

    def answer_in(self, text: str, anywhere: bool = True) -> str:
        """Remove the reasoning. A block that never closes runs to the end, and one never opened from the start.

        Unless `anywhere`, a tag may be quoted, so only a block at the start counts.
        """
        opening, closing = map(re.escape, self.tags)
        block = rf"{opening}.*?(?:{closing}\s*|\Z)"
        if not anywhere:
            return re.sub(rf"\A\s*{block}", "", text, flags=re.DOTALL)
        return re.split(rf"{closing}\s*", re.sub(rf"(?:\A\s*)?{block}", "", text, flags=re.DOTALL))[-1]

    def taken_apart(self, text: str, is_open: bool) -> tuple["Block", str, str] | None:
        """The block that a demonstration begins with, as it is spelt there, its reasoning, and the answer after it."""
        opening, closing = map(re.escape, self.tags)
        parts = re.match(rf"(\s*{opening}\s*)?(.*?)(\s*{closing}\s*)(.*)", text, re.DOTALL)
        if parts and (parts[1] or (self.tags[0] not in parts[2] and (is_open or self.is_known))):
            own = replace(self, opening=parts[1] or self.opening, closing=parts[3])
            return self if self.is_templates else own, parts[2], parts[4]
        if text.lstrip().startswith(self.tags[0]):
            raise InputError(f"a demonstration's reasoning has no {self.tags[1]}; add that and an answer, or remove it")
        return None


THINK = Block("<think>\n", "\n</think>\n\n")
# Some templates never write reasoning, as they drop it from a conversation's history.
_USUAL = (
    THINK,
    Block("<|channel>thought\n", "\n<channel|>"),
    Block("[THINK]", "[/THINK]"),
    Block("<seed:think>", "</seed:think>"),
    Block("◁think▷", "◁/think▷"),
    Block("<thinking>\n", "\n</thinking>\n\n"),
    Block("<thought>\n", "\n</thought>\n\n"),
)


def without_any_reasoning(reply: str) -> str:
    """Remove the reasoning from the reply of a model whose tokenizer is not at hand."""
    return reduce(lambda text, block: block.answer_in(text), _USUAL, reply)


def block_of(tokenizer: Any, options: Options) -> Block:
    """Ask the chat template, then the response template, and then look for the usual tags."""
    words = f"{tokenizer.chat_template} {' '.join(tokenizer.get_added_vocab())}"
    usual = next((each for each in _USUAL if each.tags[1] in words or each.tags[0] in words), None)
    found = _written_by_the_template(tokenizer, options) or _parsed_by_the_tokenizer(tokenizer)
    if found and usual and found.tags == usual.tags and not found.is_templates:
        return usual  # a response template says nothing of white space
    return found or usual or replace(THINK, is_known=False)


def cue_of(tokenizer: Any, options: Options) -> str:
    """What the chat template writes after the user's words, to have the assistant answer."""
    return _after_a_question(tokenizer, options)


def lead_of(tokenizer: Any, options: Options) -> str:
    """What the chat template writes between that cue and an answer without reasoning, such as an empty block."""
    cue, turn = cue_of(tokenizer, options), _after_a_question(tokenizer, options, content=_ANSWER)
    lead = turn.removeprefix(cue).rpartition(_ANSWER)[0] if turn.startswith(cue) else ""
    return lead if lead.strip() else ""


def _after_a_question(tokenizer: Any, options: Options, **answer: str) -> str:
    """It is empty if there is no template, or if the template refuses such an exchange."""
    exchange = [{"role": "user", "content": _QUESTION}, *([{"role": "assistant", **answer}] if answer else [])]
    try:
        return render(tokenizer, exchange, options, is_open=not answer).rpartition(_QUESTION)[2]
    except InputError:
        return ""


def _written_by_the_template(tokenizer: Any, options: Options) -> Block | None:
    options = {**(options or {}), "enable_thinking": True}
    turn = _after_a_question(tokenizer, options, content=_ANSWER, **dict.fromkeys(REASONING_KEYS, _THOUGHT))
    before, _, after = turn.partition(_THOUGHT)
    closing, cue = after.partition(_ANSWER)[0], cue_of(tokenizer, options)
    opening = before.removeprefix(cue) if before.startswith(cue) else ""
    if not opening.strip():  # the cue has opened the block
        opening = "".join(_LAST_TAG.findall(before))
    return Block(opening, closing, is_templates=True) if opening and closing.strip() else None


def _parsed_by_the_tokenizer(tokenizer: Any) -> Block | None:
    fields = (getattr(tokenizer, "response_template", None) or {}).get("fields", {})
    field: dict[str, Any] = next((fields[name] for name in REASONING_KEYS if name in fields), {})
    opening, closing = (_literal(field, name) for name in ("open", "close"))
    return Block(opening, closing) if opening.strip() and closing.strip() else None


def _literal(field: dict[str, Any], name: str) -> str:
    """A response template gives a tag as a text, as a list of texts, or as a pattern, which is often just the text."""
    if given := field.get(name):
        return given if isinstance(given, str) else given[0]
    pattern = field.get(f"{name}_pattern", "")
    text = pattern.replace(r"\s*", "").replace("\\", "")
    return text if re.fullmatch(pattern, text) else ""
