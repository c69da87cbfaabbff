"""Make a tokenizer spell every value as the table does.

T5's vocabulary lacks most characters, and its normaliser rewrites others. Here each byte of such a character becomes
`%` and two hex digits, as in a URL: "Ørjan" is "%C3%98rjan" inside the model, and "Ørjan" again when decoded. That
needs no new embeddings, so it holds under LoRA and for characters never seen in training. It is stored in
`tokenizer.json` as ordinary normaliser and decoder steps, so it holds without irltt too.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, normalizers
from transformers import PreTrainedTokenizerBase, TokenizersBackend
from transformers.convert_slow_tokenizer import bytes_to_unicode

from irltt.policies.languages import has_languages
from irltt.tables.example import Table

_BROKEN = "\ufffd"  # what a tokenizer decodes a part of a character as
_WHITE_SPACE = b" \t\n\r"
# Each costs a step on every text. A vocabulary with more, such as mT5's, lacks few characters anyway.
_MOST_KNOWN_CHARACTERS = 300


def with_exact_spelling(tokenizer: PreTrainedTokenizerBase) -> Any:
    if _lacks_characters(tokenizer):
        tokenizer = _with_escapes(tokenizer)
    # A cell that holds "</s>" is text.
    tokenizer.split_special_tokens = tokenizer.init_kwargs["split_special_tokens"] = True
    return tokenizer


def has_letter(tokenizer: PreTrainedTokenizerBase, letter: str) -> bool:
    """Tell whether a model can read and write a letter as itself, and not as an escape or an unknown token."""
    ids = tokenizer(f"a{letter}", add_special_tokens=False)["input_ids"]
    return decode_whole(tokenizer, ids) == f"a{letter}" and "%" not in "".join(tokenizer.convert_ids_to_tokens(ids))


def drops_letters(tokenizer: PreTrainedTokenizerBase) -> bool:
    """Tell whether a tokenizer has neither bytes nor escapes for the letters that it lacks, by trying a rare one."""
    return not has_letter(tokenizer, "ꙮ") and not _has_escapes(tokenizer)


def decode_whole(tokenizer: PreTrainedTokenizerBase, ids: Sequence[int]) -> str:
    return tokenizer.decode(list(ids), skip_special_tokens=True, clean_up_tokenization_spaces=False).strip()


def decode_cut_off(tokenizer: PreTrainedTokenizerBase, ids: Sequence[int], table: Table) -> str:
    """Decode a text that reached the length limit, without the escape or the character that it stopped inside."""
    text = decode_whole(tokenizer, ids)
    if (escape := re.search("%[0-9A-F]?$", text)) and _has_escapes(tokenizer) and not _ends_in_a_share(text, table):
        return without_a_broken_end(text[: escape.start()])
    if not text.endswith(_BROKEN):
        return text
    if _has_escapes(tokenizer):
        return without_a_broken_end(text)
    # With byte fallback, as in Llama, a broken character spoils the whole ones just before it. It has 1 to 3 bytes.
    shorter = [decode_whole(tokenizer, ids[:-size]) for size in (1, 2, 3)]
    return max(map(without_a_broken_end, (text, *shorter)), key=len)


def without_a_broken_end(text: str) -> str:
    return text.rstrip(_BROKEN).rstrip()


def _has_escapes(tokenizer: PreTrainedTokenizerBase) -> bool:
    return "%25" in "".join(tokenizer.tokenize("%41"))


def _ends_in_a_share(text: str, table: Table) -> bool:
    """A last "%" could begin an escape. It is a percent sign if the table has it after the same word, as in "50%"."""
    ending = re.search(r"\b\w+ ?%$", text)
    return ending is not None and any(ending[0] in slot["value"] for slot in table)


def _lacks_characters(tokenizer: PreTrainedTokenizerBase) -> bool:
    if not isinstance(tokenizer, TokenizersBackend) or has_languages(tokenizer):  # only its own class knows those
        return False
    parts = json.loads(tokenizer.backend_tokenizer.to_str())
    return (
        parts["model"]["type"] == "Unigram"
        and not parts["model"]["byte_fallback"]
        and (parts["decoder"] or {}).get("type") == "Metaspace"
        and len(_beyond_ascii(tokenizer)) <= _MOST_KNOWN_CHARACTERS
    )


def _beyond_ascii(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    return sorted({char for piece in tokenizer.get_vocab() for char in piece if not char.isascii()} - {"▁"})


def _escaped(data: bytes) -> str:
    return "".join(f"%{byte:02X}" for byte in data)


def _with_escapes(tokenizer: PreTrainedTokenizerBase) -> Any:
    # A byte's symbol is the character by which `ByteLevel` shows it.
    vocabulary, symbols, letters = tokenizer.get_vocab(), bytes_to_unicode(), _beyond_ascii(tokenizer)
    unwritable = [byte for byte in range(256) if byte > 127 or chr(byte) not in vocabulary and byte not in _WHITE_SPACE]
    escapes = [(symbols[byte], _escaped(bytes([byte]))) for byte in unwritable]

    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.normalizer = normalizers.Sequence(
        [
            normalizers.Replace(Regex("%(?=[0-9A-F]{2})"), "%25"),  # text that only looks like an escape
            normalizers.ByteLevel(),
            *(normalizers.Replace(symbols[byte], " ") for byte in _WHITE_SPACE),
            *(normalizers.Replace(symbol, escape) for symbol, escape in escapes),
            *(normalizers.Replace(_escaped(char.encode()), char) for char in letters if char in vocabulary),
        ]
    )
    backend.decoder = decoders.Sequence(
        [
            tokenizer.backend_tokenizer.decoder,
            decoders.Fuse(),
            *(decoders.Replace(char, _escaped(char.encode())) for char in letters),
            *(decoders.Replace(escape, symbol) for symbol, escape in escapes),
            decoders.Replace(" ", symbols[0x20]),
            decoders.Replace("%25", "%"),
            decoders.ByteLevel(),
        ]
    )
    # The generic class, because a model's own class rebuilds its normaliser on loading and would drop these steps.
    return TokenizersBackend(
        tokenizer_object=backend,
        model_max_length=tokenizer.model_max_length,
        model_input_names=["input_ids", "attention_mask"],
        **tokenizer.special_tokens_map,
    )
