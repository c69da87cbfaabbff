"""The language that a translation model writes, which is its tokenizer's `tgt_lang`.

Such a model is told its language by one token. mBART's and PLBart's decoders start from that token. Those of mBART-50,
M2M100 and NLLB start from the end token, and are forced to write the language's token first.
"""

from collections.abc import Mapping
from typing import Any

from irltt.errors import InputError
from irltt.settings.checking import checked

LANGUAGE_ARGUMENTS = ("src_lang", "tgt_lang")


def has_languages(tokenizer: Any) -> bool:
    return hasattr(tokenizer, "tgt_lang")


def set_languages(tokenizer: Any, languages: Mapping[str, str]) -> None:
    """Set the tokenizer's `src_lang` and `tgt_lang`, where `languages` has them."""
    for name, language in languages.items():
        if not has_languages(tokenizer):
            raise InputError(f"{name} is for translation models, such as mBART; this tokenizer has no languages")
        try:
            setattr(tokenizer, name, checked(name, language, str))
            known = tokenizer.unk_token_id not in tokenizer("")["input_ids"]
        except KeyError:
            known = False
        if not known:
            raise _unknown(name, language)


def _unknown(name: str, language: str) -> InputError:
    return InputError(f"{name}: this tokenizer has no language {language!r}; the model's card lists its codes")


def forced_language(tokenizer: Any, settings: Mapping[str, Any]) -> str | None:
    """The language that these decoding settings make a model write, if any, as `tgt_lang` would name it."""
    if not has_languages(tokenizer):
        return None
    usual = (None, tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id, tokenizer.unk_token_id)
    codes = {token: code for code, token in getattr(tokenizer, "lang_code_to_id", {}).items()}  # M2M100's "__de__"
    for token in settings.get("forced_bos_token_id"), settings.get("decoder_start_token_id"):
        if token not in usual:
            return codes.get(token) or tokenizer.convert_ids_to_tokens(token)
    return None


def language_settings(tokenizer: Any) -> dict[str, int]:
    """The decoding settings that make a model write `tgt_lang`. They show in how the tokenizer frames a target."""
    if not getattr(tokenizer, "tgt_lang", None):
        return {}
    try:
        frame = tokenizer(text_target="")["input_ids"]
    except KeyError:  # M2M100's answer to an unknown language; the others give their unknown token
        frame = [tokenizer.unk_token_id]
    if tokenizer.unk_token_id in frame:
        raise _unknown("tgt_lang", tokenizer.tgt_lang)
    if frame[-1] != tokenizer.eos_token_id:
        return {"decoder_start_token_id": frame[-1]}
    if frame[0] != tokenizer.eos_token_id:
        return {"decoder_start_token_id": tokenizer.eos_token_id, "forced_bos_token_id": frame[0]}
    return {}
