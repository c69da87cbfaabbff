"""Check decoding settings. Transformers finds most mistakes in them only when it saves them, or in mid-search."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import torch
from more_itertools import collapse
from pydantic import Field, NonNegativeInt, PositiveInt, StrictBool
from transformers import GenerationConfig, GenerationMixin

from irltt.errors import InputError, check_known, located
from irltt.settings.checking import checked

# irltt's own settings. They are saved in `generation_config.json` too, where Transformers ignores them.
OWN_SETTINGS = ("candidates", "block_loops", "facts_per_part")

_Count = Annotated[NonNegativeInt, Field(strict=True)]
_Size = Annotated[PositiveInt, Field(strict=True)]
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_TOKEN_TYPES: dict[str, Any] = {
    **dict.fromkeys(["bos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id"], _Count),
    **dict.fromkeys(["eos_token_id", "forced_eos_token_id"], _Count | list[_Count]),
    **dict.fromkeys(["suppress_tokens", "begin_suppress_tokens"], list[_Count]),
    "bad_words_ids": list[list[_Count]],
}
# `GenerationConfig` declares no types. A setting that is not listed here is left to `generate`.
_TYPES: dict[str, Any] = {
    **_TOKEN_TYPES,
    **dict.fromkeys(["candidates", "batch_size", "num_beams", "max_new_tokens"], _Size),
    **dict.fromkeys(["min_length", "min_new_tokens", "top_k", "facts_per_part", "budget"], _Count),
    **dict.fromkeys(["no_repeat_ngram_size", "encoder_no_repeat_ngram_size"], _Count),
    **dict.fromkeys(["temperature", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff"], _Number),
    **dict.fromkeys(["length_penalty", "repetition_penalty", "encoder_repetition_penalty", "max_time"], _Number),
    **dict.fromkeys(["block_loops", "repair", "do_sample", "use_cache"], StrictBool),
    **dict.fromkeys(["renormalize_logits", "remove_invalid_values"], StrictBool),
    "exponential_decay_length_penalty": tuple[_Count, _Number],
}
_TRIAL_LENGTH = 2


def checked_types(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings as `generate` wants them: it refuses `repetition_penalty=2`, for one, and takes 2.0."""
    typed = dict(settings)
    for name, value in settings.items():
        if name in _TYPES and value is not None:
            typed[name] = checked(name, value.tolist() if hasattr(value, "tolist") else value, _TYPES[name])
    return typed


def checked_for_a_call(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Check the settings of one call, which may also be arguments of `generate`, such as `logits_processor`."""
    arguments = [*inspect.signature(GenerationMixin.generate).parameters, "tokenizer", "assistant_tokenizer"]
    check_known("decoding setting", settings, [*GenerationConfig().to_dict(), *_TYPES, *arguments, "trust_remote_code"])
    if "num_return_sequences" in settings or settings.get("return_dict_in_generate"):
        raise InputError("TableToText writes one text a table; to choose among several, set candidates")
    return checked_types(settings)


def check_for_saving(settings: Mapping[str, Any]) -> None:
    """Refuse settings that no model could be saved with. The model itself tries the others, in `try_out`."""
    check_known("generation_kwargs key", settings, [*GenerationConfig().to_dict(), *OWN_SETTINGS])
    for name in settings.keys() & {"num_return_sequences", "return_dict_in_generate", "max_length"}:
        raise InputError(f"generation_kwargs cannot set {name}")
    if settings.get("max_new_tokens", 1) is None:
        raise InputError("generation_kwargs cannot set max_new_tokens to nothing; give a number, or leave it out")
    with located("generation_kwargs"), refusals(Exception):
        settings = checked_types(settings)
        config = GenerationConfig()  # given the settings, it would log a warning before the error
        vars(config).update(settings, watermarking_config=None)  # a dict, which only the constructor converts
        config.validate(strict=True)
        GenerationConfig(**settings).to_json_string()


def check_tokens(settings: Mapping[str, Any], vocabulary_size: int) -> None:
    for name, value in settings.items():
        if (token := max(_tokens({name: value}), default=0)) >= vocabulary_size:
            raise InputError(f"{name}: the model has no token with the id {token}; take the ids from its tokenizer")


def try_out(generate: Callable[..., Any]) -> None:
    """Have `generate` write a few tokens, and leave the random state as it was."""
    trial: dict[str, Any] = {"max_new_tokens": _TRIAL_LENGTH, "min_new_tokens": None, "min_length": 0}
    if torch.accelerator.is_available():  # some caches work only once the model has moved there
        trial["cache_implementation"] = None
    with torch.random.fork_rng([]), refusals(Exception):
        generate(**trial)


@contextmanager
def refusals(kinds: type[Exception] | tuple[type[Exception], ...]) -> Iterator[None]:
    """Report these kinds of exception from Transformers as a mistake in the settings, in one line."""
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        reason = " ".join(str(error).split())
        raise InputError(f"Transformers refuses these decoding settings: {reason:.300}") from error


def _tokens(settings: Mapping[str, Any]) -> Sequence[int]:
    return [token for token in collapse(settings.get(name) for name in _TOKEN_TYPES) if token is not None]
