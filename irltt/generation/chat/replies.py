"""What a chat model is asked, what it answers, and which part of an answer is the description."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from irltt.policies.prompts.blocks import without_any_reasoning
from irltt.storage.resuming import Journal
from irltt.tables.prompts import Conversation

TEMPERATURE = 0.6

_CANNOT = r"I(?: can(?:no|['’])t| won['’]t|(?:['’]m| am) (?:unable|not able) to) "
_REFUSAL = re.compile(
    rf"(?:(?:I['’]m |I am )?[Ss]orry\b|I apologi[sz]e|As an AI\b).{{0,120}}\b{_CANNOT}"
    rf"|{_CANNOT}(?:help (?:you )?with|assist|comply|fulfil|write|provide)"
)
_PREAMBLE = re.compile(r"(?i)\A(?:[^\n]{0,20}\bhere(?: is|['’]s)\b[^\n]{0,100}:\s*\n|#+ [^\n]*\n|description:|\s)+")
_SIGN_OFF = re.compile(r"(?i)\n\s*(?:let me know|would you like|I hope|if you(?:['’]d| would) like,? I)[^\n]*\Z")
_EMPHASIS = re.compile(r"\*\*(?=\S)(.+?)\*\*")
_QUOTED = re.compile(r'["“]([^"“”]*)["”]')


class Request(NamedTuple):
    """A conversation to continue. The same request gets the same replies, as far as a server honours a seed."""

    conversation: Conversation
    seed: int
    room: int  # the most tokens that the description may take


class Reply(NamedTuple):
    """A description, or the reason why there is none."""

    text: str
    cut_off: bool = False
    failure: str = ""

    @classmethod
    def of(cls, content: str, cut_off: bool = False) -> "Reply":
        """Take the description out of what a model said.

        Example:
            >>> Reply.of("<think>Oak.</think>Sure! Here is the description:\\n\\n**Alva** is a lamp.").text
            'Alva is a lamp.'
            >>> Reply.of("I'm sorry, but I can't help with that.").failure
            'the writer refused'
        """
        text = _EMPHASIS.sub(
            r"\1", _SIGN_OFF.sub("", _PREAMBLE.sub("", without_any_reasoning(content).strip()))
        ).strip()
        text = " ".join((quoted[1] if (quoted := _QUOTED.fullmatch(text)) else text).split())
        if _REFUSAL.match(text):
            return cls("", failure="the writer refused")
        if not text:
            return cls("", cut_off, "the writer ran out of tokens as it reasoned" if cut_off else "the reply was empty")
        return cls(text, cut_off)


class Chat(Protocol):
    """A chat model.

    Attributes:
        together: How many replies it is best asked for at once.
        journal: Where it keeps the replies that cost money, so that a job that resumes does not ask for them again.
    """

    together: int
    journal: Journal

    def answer(self, requests: Sequence[Request], at_once: int) -> list[Reply]:
        """Reply to each request. A server gets `at_once` of them side by side."""
