"""Read TRL's data sets, which have a `prompt` and a `completion`, or `messages`, in place of a table and its text.

A prompt travels through irltt as a table with a slot for each message. No slot needs to be mentioned, and the first one
also holds the prompt as it was given.
"""

import logging
from collections.abc import Mapping
from typing import Any

from more_itertools import always_iterable

from irltt.errors import InputError
from irltt.tables.cells import as_text
from irltt.tables.columns import Columns
from irltt.tables.example import Example, Slot, Table
from irltt.tables.records import is_canonical, with_floats

logger = logging.getLogger(__name__)

Conversation = list[dict[str, Any]]  # messages, each with a "role" and a "content"
Prompt = str | Conversation

REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")  # where chat templates look for a message's reasoning


class Demonstration(str):
    """The content of an assistant's message, which carries along the reasoning that the message had beside it."""

    reasoning = ""


def prompt_of(table: Table) -> Prompt | None:
    """Return the prompt that `table` stands for, or `None` if it is a real table."""
    return table[0].get("prompt") if table else None


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, Mapping) and "role" in m for m in value)


def has_a_prompt(record: Any) -> bool:
    return isinstance(record, Mapping) and ("prompt" in record or is_conversation(record.get("messages")))


def are_prompts(first: Mapping[str, Any], columns: Columns) -> bool:
    """Tell from a data set's first record whether it holds prompts, since a table may have a column "prompt" too."""
    if not has_a_prompt(first) or columns.text_column or columns.role_of("prompt") or "prompt" in columns.told:
        return False
    if any(is_conversation(first.get(name)) for name in ("prompt", "messages", "completion")):
        return True
    if not is_canonical(first) and (described := columns.reference_columns(list(map(str, first)))):
        logger.warning(
            "the rows are read as tables that %r describes; to read them as prompts, rename it", described[0]
        )
        return False
    return not is_canonical(first)


def prompt_example(record: Mapping[str, Any], default_id: str) -> Example:
    """Build an example whose references are the demonstrations, and whose extra columns are all the others."""
    if any(not isinstance(record.get(name), str | None) for name in ("image", "images")):
        raise InputError("the model cannot be shown images here; give irltt.LearnedReward to one of TRL's trainers")
    prompt, completion, taken = record.get("prompt"), record.get("completion"), ["prompt", "completion"]
    if not is_conversation(prompt) and is_conversation(record.get("messages")):
        messages = record["messages"]
        is_answered = messages[-1]["role"] == "assistant"
        prompt, completion = (messages[:-1], messages[-1:]) if is_answered else (messages, completion)
        taken.append("messages")
    extra = {name: with_floats(value) for name, value in record.items() if name not in taken}
    return Example(as_text(record.get("id")) or default_id, as_table(prompt), demonstrations(completion), extra=extra)


def as_table(prompt: Any) -> Table:
    if not prompt or not (isinstance(prompt, str) or is_conversation(prompt)):
        raise InputError(f'the prompt must be a text, or messages with "role" and "content"; got {prompt!r:.60}')
    messages = [{"role": "prompt", "content": prompt}] if isinstance(prompt, str) else prompt
    table = [Slot(slot=m["role"], value=_content(m), row=row, role="context") for row, m in enumerate(messages, 1)]
    table[0]["prompt"] = prompt
    return table


def demonstrations(cell: Any) -> list[str]:
    """Return the texts in a cell that holds a completion, a list of completions, or nothing."""
    cell = [cell] if isinstance(cell, Mapping) else cell
    completions = [cell] if is_conversation(cell) else always_iterable(cell)
    return [text for text in map(text_of, completions) if text.strip()]


def text_of(completion: Any) -> str:
    """Return a completion's text. The completion is that text, or one message of the assistant."""
    if isinstance(completion, str):
        return completion
    if not is_conversation(completion) or [message["role"] for message in completion] != ["assistant"]:
        raise InputError(f"a completion must be a text, or a list of one assistant's message; got {completion!r:.60}")
    if not (reasoning := reasoning_of(completion[0])):
        return _content(completion[0])
    text = Demonstration(_content(completion[0]))
    text.reasoning = reasoning
    return text


def reasoning_of(message: Mapping[str, Any]) -> str:
    return next((own for name in REASONING_KEYS if isinstance(own := message.get(name), str) and own), "")


def last_words(completion: Prompt) -> str:
    """Return the text with which a sampled completion ends. Any messages before the last were calls of tools."""
    return completion if isinstance(completion, str) else _content(completion[-1])


def completion_for(prompt: Prompt, text: str) -> Prompt:
    """Put `text` in the form that TRL's reward functions get: after a conversation, it is the assistant's message."""
    beside = {REASONING_KEYS[0]: text.reasoning} if isinstance(text, Demonstration) else {}
    return text if isinstance(prompt, str) else [{"role": "assistant", "content": text, **beside}]


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    if not isinstance(content, list) or not all(isinstance(p, Mapping) and p.get("type") == "text" for p in content):
        raise InputError(f"a message's content must be text, got {content!r:.60}")
    return "".join(part["text"] for part in content)
