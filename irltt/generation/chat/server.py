"""A chat model behind OpenAI's API, which vLLM, llama.cpp, Ollama and hosted services all speak."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

import openai
from huggingface_hub import get_token

from irltt.errors import InputError
from irltt.generation.chat.replies import TEMPERATURE, Reply, Request
from irltt.storage.resuming import Journal, digest
from irltt.tables.prompts import REASONING_KEYS

KEY = "IRLTT_API_KEY"

_RETRIES = 6  # the client waits as `Retry-After` says, for up to two minutes, and otherwise ever longer
_ROOM_TO_REASON = 4096  # tokens
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_OF_THE_HUB = (".huggingface.co", ".huggingface.cloud")
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent")
_GO_ON = "The replies so far are saved if you named an output, so run this again without --overwrite to go on"
# A request that is too long, or is filtered, must not stop the others. Any other refusal would meet them all.
_OF_ONE_ROW = re.compile(r"(?i)context|too (?:long|large)|less than \d+ tokens|content[ _](?:filter|policy|management)")


class Server:
    """Sends requests side by side, to this one address. It follows no redirect.

    Args:
        name: The model's name on the server.
        base_url: Such as "http://localhost:11434/v1".
        chat_template_kwargs: Options for the server's chat template, which vLLM and llama.cpp take.
    """

    together = 64

    def __init__(self, name: str, base_url: str, chat_template_kwargs: dict[str, Any] | None = None) -> None:
        self.name, self.journal, self._host = name, Journal(), _host_of(base_url)
        self._key = _key_for(self._host)
        self._extra = {"chat_template_kwargs": chat_template_kwargs} if chat_template_kwargs else None
        self._unwanted, self._reasons = set[str](), False  # both are learned from the server's answers
        http = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=self._host not in _LOOPBACK, event_hooks={"request": [self._sign]}
        )
        self._client = openai.OpenAI(base_url=base_url, api_key="none", max_retries=_RETRIES, http_client=http)

    def _sign(self, request: Any) -> None:
        """The client adds what the environment holds for OpenAI, such as an account's id, whatever the host."""
        if not _is_openais(self._host):
            for name in [name for name in request.headers if name.lower() not in _PLAIN_HEADERS]:
                del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def answer(self, requests: Sequence[Request], at_once: int) -> list[Reply]:
        pool = ThreadPoolExecutor(at_once)
        try:
            return list(pool.map(self._reply, requests))
        finally:  # the requests that are under way are paid for, so their replies are waited for and saved
            pool.shutdown(cancel_futures=True)

    def _reply(self, request: Request) -> Reply:
        if saved := self.journal.get(key := digest([self.name, *request])):
            return Reply(*saved)
        try:
            reply = self._ask(request)
        except openai.OpenAIError as error:
            if getattr(error, "status_code", None) in (400, 413, 422) and _OF_ONE_ROW.search(str(error)):
                return Reply("", failure=f"the server refused: {self._words(error)}")
            raise InputError(f"{self._host}: {self._words(error)}; {_cure(error)}") from None
        self.journal.add(key, reply)
        return reply

    def _ask(self, request: Request) -> Reply:
        has_room = self._reasons
        choice = self._choice(request, request.room + _ROOM_TO_REASON * has_room)
        if choice.finish_reason == "content_filter" or getattr(choice.message, "refusal", None):
            return Reply("", failure="the writer refused")
        content = _text_of(choice.message.content)
        reply = Reply.of(content, cut_off=choice.finish_reason == "length")
        has_reasoned = any(getattr(choice.message, key, None) for key in REASONING_KEYS)
        if reply.cut_off and not has_room and (has_reasoned or 2 * len(reply.text) <= len(content)):
            self._reasons = True
            return self._ask(request)
        return reply

    def _choice(self, request: Request, room: int) -> Any:
        """Hosted reasoning models refuse some of the usual settings, and older servers know no others."""
        unwanted = set(self._unwanted)
        settings: dict[str, Any] = {"temperature": TEMPERATURE, "seed": request.seed, "max_tokens": room}
        settings = {name: value for name, value in settings.items() if name not in unwanted}
        body: Any = settings | ({"max_completion_tokens": room} if "max_tokens" in unwanted else {})
        messages: Any = request.conversation
        try:
            answer: Any = self._client.chat.completions.create(
                model=self.name, messages=messages, extra_body=self._extra, **body
            )
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if _OF_ONE_ROW.search(str(error)) or not (named := {name for name in settings if name in str(error)}):
                raise
            self._unwanted |= named
            return self._choice(request, room)
        except ValueError:  # it is not JSON
            answer = None
        if not getattr(answer, "choices", None) or not getattr(answer.choices[0], "message", None):
            raise InputError(f"{self._host}: its answer is no chat completion; check the address, which may need /v1")
        return answer.choices[0]

    def _words(self, error: Exception) -> str:
        """A server may quote the key."""
        words = " ".join(str(error).split()).rstrip(".")
        return (words.replace(self._key, "***") if self._key else words)[:300]


def _text_of(content: Any) -> str:
    """Some servers give a list of parts, with the reasoning as a part of another type."""
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content if part.get("type") == "text")
    return content or ""


def _cure(error: Exception) -> str:
    match getattr(error, "status_code", None):
        case None:
            return f"check that the server is running. {_GO_ON}"
        case 401 | 403:
            return f"put its key in the environment variable {KEY}"
        case status if status in (408, 429) or status >= 500:
            return f"wait, or send fewer requests at once. {_GO_ON}"
        case 400 | 402 | 422:
            return _GO_ON
        case status if status < 400:
            return "irltt follows no redirect, so give the final address"
    return "check the model's name, and the address, which may need /v1"


def _host_of(base_url: str) -> str:
    try:
        parts = urlsplit(base_url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(f"base_url must be an address such as http://localhost:8000/v1, with any key in {KEY}")


def _is_openais(host: str) -> bool:
    """Tell whether this is the host that the user's settings for OpenAI's client are meant for."""
    return host == urlsplit(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com").hostname


def _key_for(host: str) -> str:
    usual = os.environ.get("OPENAI_API_KEY", "") if _is_openais(host) or host in _LOOPBACK else ""
    key = (os.environ.get(KEY) or usual).strip()
    if key and (key.startswith("hf_") or key == get_token()) and not f".{host}".endswith(_OF_THE_HUB):
        if not os.environ.get(KEY):
            return ""
        raise InputError(f"{KEY} holds your Hugging Face token, which is never sent to {host}; give that server's key")
    if not (key.isascii() and key.isprintable()):
        raise InputError("the server's key has a character that no key can have; copy it again")
    return key
