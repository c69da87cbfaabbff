"""`PromptFormat`: how a table is put to a model that reads text."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, final

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment
from more_itertools import interleave_longest
from pydantic import NonNegativeInt

from irltt.errors import InputError, located, unknown
from irltt.faithfulness.judging.facts import triples_of
from irltt.policies.prompts.examples import Shown
from irltt.settings.checking import checked
from irltt.tables.example import Table
from irltt.tables.linearize import LINEARIZATION_VERSION, linearize
from irltt.tables.prompts import Prompt

_VARIABLES = ("table", "slots", "triples")
CUED = "{{ table }}\ndescription:"  # where texts follow tables in one string, a cue must part them


@final
@dataclass(frozen=True)
class PromptFormat:
    """The words around a table in a model's prompt, and the token that ends the model's text.

    A format is data and not code, so it is saved with the model, and the model loads anywhere without it being passed.

    Args:
        template: A Jinja template. `table` is the table as one line, and `slots` is its list of slots, each with a
            `slot` and a `value`. `triples` has a subject, a relation and its values for each column. Special tokens of
            the tokenizer count as such in the template, and never in a cell.
        end_token: The token that ends a text, if it is not the tokenizer's `eos_token`.
        instruction: What the model is asked to do. It comes first in the prompt.
        num_examples: How many of the user's described rows come before the table.
        chat: Whether the prompt is a conversation, which the tokenizer's chat template writes out.

    Example:
        >>> table = [{"slot": "name", "value": "Alva", "row": 1}, {"slot": "wood", "value": "oak", "row": 2}]
        >>> PromptFormat("Describe this lamp. {{ table }}").render(table)
        'Describe this lamp. name: Alva | wood: oak'
        >>> PromptFormat("{% for each in slots %}({{ each.slot }}, {{ each.value }}) {% endfor %}=>").render(table)
        '(name, Alva) (wood, oak) =>'
    """

    template: str = "{{ table }}"
    end_token: str | None = None
    instruction: str | None = None
    num_examples: int = 0
    chat: bool = False

    def __post_init__(self) -> None:
        for name, kind in (("instruction", str | None), ("num_examples", NonNegativeInt), ("chat", bool)):
            checked(name, getattr(self, name), kind)
        if not isinstance(self.template, str) or not isinstance(self.end_token, str | None):
            raise InputError(f"template and end_token must be strings, got {self}")
        try:
            used = meta.find_undeclared_variables(ImmutableSandboxedEnvironment().parse(self.template))
        except jinja2.TemplateError as error:
            raise InputError(f"the template is not valid Jinja: {error}") from error
        for name in used.difference(_VARIABLES):
            raise unknown("variable in the template", name, _VARIABLES)
        if not used:
            raise InputError("the template never shows the table; put {{ table }} into it")

    @classmethod
    def of(cls, given: Any) -> "PromptFormat":
        """Make a format from a template, or from a dict of its arguments."""
        with located("prompt_format"):
            if isinstance(given, Mapping) and given.keys() <= {item.name for item in fields(cls)}:
                return cls(**given)
            if not isinstance(given, str) and type(given) is not cls:  # a subclass's code could not be saved
                raise InputError(f"expected a template, a PromptFormat itself or its arguments, got {given!r:.60}")
            return cls(given) if isinstance(given, str) else given

    def to_dict(self) -> dict[str, Any]:
        """Return the format as it is saved. An instruction, examples and chat are left out unless they are used."""
        return {key: value for key, value in asdict(self).items() if value or key in ("template", "end_token")}

    def whole(self, table: Table, examples: Sequence[Shown], linearization: int, special: tuple[str, ...]) -> Prompt:
        """The whole prompt: the instruction, each example with its description, and the table.

        In a conversation the instruction opens the user's first turn, since some chat templates have no system turn.
        """
        asked = [self.render(each, linearization, special) for each in (*(own for own, _ in examples), table)]
        answers = [_as_plain_text(text, special) for _, text in examples]
        if self.instruction:
            asked[0] = f"{_as_plain_text(self.instruction, special)}\n\n{asked[0]}"
        if self.chat:
            turns = enumerate(interleave_longest(asked, answers))
            return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in turns]
        return "".join(f"{own}{self.gap}{text}\n\n" for own, text in zip(asked, answers, strict=False)) + asked[-1]

    @property
    def gap(self) -> str:
        """What stands between a prompt and the text that continues it."""
        return "" if self.chat or self.template[-1].isspace() else " "

    def render(self, table: Table, linearization: int = LINEARIZATION_VERSION, special: tuple[str, ...] = ()) -> str:
        """Fill in the template. Where a cell holds one of the `special` tokens, a space is put into that token."""
        triples = triples_of(table) if "triples" in self.template else []
        try:
            template = _compiled(self.template, special)
            return template.render(table=linearize(table, linearization), slots=table, triples=triples)
        except jinja2.TemplateError as error:
            raise InputError(f"prompt_format: the template fails on a table: {error}") from error


@functools.cache
def _compiled(template: str, special: tuple[str, ...]) -> jinja2.Template:
    """A template may come with a model from the Hub, so it runs in the sandbox that chat templates run in."""
    settings: dict[str, Any] = {"keep_trailing_newline": True, "undefined": jinja2.StrictUndefined}
    return ImmutableSandboxedEnvironment(finalize=lambda value: _as_plain_text(value, special), **settings).from_string(
        template
    )


def _as_plain_text(value: Any, special: tuple[str, ...]) -> str:
    return _any_of(special).sub(lambda token: f"{token[0][0]} {token[0][1:]}", str(value)) if special else value


@functools.cache
def _any_of(tokens: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, tokens)))
