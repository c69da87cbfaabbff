"""`PromptFormat`: how a table is put to a model that reads text."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, final

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from irltt.errors import InputError, located, unknown
from irltt.tables.example import Table
from irltt.tables.linearize import LINEARIZATION_VERSION, linearize

_VARIABLES = ("table", "slots")


@final
@dataclass(frozen=True)
class PromptFormat:
    """The words around a table in a model's prompt, and the token that ends the model's text.

    A format is data and not code, so it is saved with the model, and the model loads anywhere without it being passed.

    Args:
        template: A Jinja template. `table` is the table as one line, and `slots` is its list of slots, each with a
            `slot` and a `value`. Special tokens of the tokenizer count as such in the template, and never in a cell.
        end_token: The token that ends a text, if it is not the tokenizer's `eos_token`.

    Example:
        >>> table = [{"slot": "name", "value": "Alva", "row": 1}, {"slot": "wood", "value": "oak", "row": 2}]
        >>> PromptFormat("Describe this lamp. {{ table }}").render(table)
        'Describe this lamp. name: Alva | wood: oak'
        >>> PromptFormat("{% for each in slots %}({{ each.slot }}, {{ each.value }}) {% endfor %}=>").render(table)
        '(name, Alva) (wood, oak) =>'
    """

    template: str = "{{ table }}"
    end_token: str | None = None

    def __post_init__(self) -> None:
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
            if isinstance(given, Mapping) and given.keys() <= {"template", "end_token"}:
                return cls(**given)
            if not isinstance(given, str) and type(given) is not cls:  # a subclass's code could not be saved
                raise InputError(f"expected a template, a PromptFormat itself or its arguments, got {given!r:.60}")
            return cls(given) if isinstance(given, str) else given

    def render(self, table: Table, linearization: int = LINEARIZATION_VERSION, special: tuple[str, ...] = ()) -> str:
        """The prompt for `table`. Where a cell holds one of the `special` tokens, a space is put into that token."""
        try:
            return _compiled(self.template, special).render(table=linearize(table, linearization), slots=table)
        except jinja2.TemplateError as error:
            raise InputError(f"prompt_format: the template fails on a table: {error}") from error


@functools.cache
def _compiled(template: str, special: tuple[str, ...]) -> jinja2.Template:
    """A template may come with a model from the Hub, so it runs in the sandbox that chat templates run in."""
    tokens = re.compile("|".join(map(re.escape, special)))

    def as_plain_text(value: Any) -> str:
        return tokens.sub(lambda token: f"{token[0][0]} {token[0][1:]}", str(value)) if special else value

    settings: dict[str, Any] = {"keep_trailing_newline": True, "undefined": jinja2.StrictUndefined}
    return ImmutableSandboxedEnvironment(finalize=as_plain_text, **settings).from_string(template)
