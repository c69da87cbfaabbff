"""Put a user's own prompts to a model, as TRL does: a text as it is, and a conversation through the chat template."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from irltt.errors import InputError
from irltt.tables.prompts import Prompt

Options = Mapping[str, Any] | None  # for the chat template

_MARK = "Yes"  # stands for the assistant's words, so that what the template puts after them can be found


def render(tokenizer: Any, prompt: Prompt, options: Options, is_open: bool = True) -> str:
    """Write the prompt as text. An open conversation ends with the words that begin the assistant's turn."""
    if isinstance(prompt, str):
        return prompt
    if not tokenizer.chat_template:
        raise InputError("the prompts are conversations, and the tokenizer has no chat template; use a chat model")
    try:
        return tokenizer.apply_chat_template(prompt, tokenize=False, add_generation_prompt=is_open, **options or {})
    except jinja2.TemplateError as error:
        raise InputError(f"the model's chat template refuses a conversation: {error}") from error


def tokenize(tokenizer: Any, prompts: Sequence[Prompt], options: Options, **padding: Any) -> Any:
    """A chat template writes the special tokens itself, so the tokenizer adds them only to a plain text."""
    settings = {"split_special_tokens": False, "verbose": False}
    ids = [
        tokenizer(render(tokenizer, prompt, options), add_special_tokens=isinstance(prompt, str), **settings).input_ids
        for prompt in prompts
    ]
    return tokenizer.pad({"input_ids": ids}, **{"padding": False, "verbose": False} | padding)


def special_tokens(tokenizer: Any) -> tuple[str, ...]:
    return tuple(token.content for token in tokenizer.added_tokens_decoder.values() if token.special)


def without_thinking(tokenizer: Any) -> dict[str, Any]:
    """The option that has a model answer at once, if its chat template has one."""
    return {"enable_thinking": False} if "enable_thinking" in str(tokenizer.chat_template) else {}


def end_of_turn(tokenizer: Any, options: Options) -> int:
    """Return the token with which the chat template ends an answer. It is not every model's `eos_token`."""
    exchange = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _MARK}]
    ending = render(tokenizer, exchange, options, is_open=False).rpartition(_MARK)[2]
    ids = tokenizer(ending, add_special_tokens=False, split_special_tokens=False).input_ids
    special = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    return next((number for number in ids if number in special), tokenizer.eos_token_id)
