"""CTranslate2 as a back end for decoding. What it would decode differently is left to torch, with a warning."""

import copy
import hashlib
import logging
import math
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path
from more_itertools import chunked, flatten, map_reduce
from tokenizers import Tokenizer, models
from transformers import PreTrainedModel, TokenizersBackend

from irltt.errors import InputError, check_known
from irltt.generation import BACKENDS
from irltt.policies.adapters import merged
from irltt.policies.base import Policy
from irltt.policies.modes import evaluating
from irltt.policies.search import BeamSearch
from irltt.tables.example import Table

logger = logging.getLogger(__name__)

BATCHES_AT_ONCE = 8  # an engine is given this many batches of tables in one call, to share among its workers
_LAYOUT = 1  # of a converted model's folder; a change to `_convert` needs the next number
_TOLERANCE = 1e-3  # in a token's log-probability; rounding makes about 1e-5


class _CannotConvertError(Exception):
    """Why a model stays in torch."""


class Engine:
    """A policy's model inside CTranslate2. It reads and writes ids, so the policy's tokenizer does all spelling."""

    def __init__(self, folder: Path, is_causal: bool, backend: str) -> None:
        self.backend, self.is_causal, self.is_exact = backend, is_causal, backend == "ctranslate2"
        # Batches side by side use cores better than one batch on all of them, but a lone table gets only one worker.
        threads = torch.get_num_threads()
        self.workers = math.gcd(threads, 4)
        own = {"inter_threads": self.workers, "intra_threads": threads // self.workers}
        self.model = _open(folder, is_causal, compute_type="float32" if self.is_exact else "int8", **own)
        self._said: set[str | None] = set()

    def generate(
        self, policy: Policy, batch_size: int, tables: Sequence[Table], block_loops: bool | None = None, **settings: Any
    ) -> list[list[int]]:
        """Give what `policy.generate` would. There may be many tables, best in order of length."""
        stops = policy.also_stopping_at(settings.get("eos_token_id")).stop_ids
        search = policy.search_for(settings | {"eos_token_id": stops})
        loop_length = policy.loop_length if policy.blocks_loops({"block_loops": block_loops}) else 0
        if search is None or search.logits_processor or "decoder_start_token_id" in settings:
            reason: str | None = "it does only plain greedy and beam search"
        elif not (reason := self._difference(search, loop_length)):
            return self._search(_prompts(policy, tables), search, loop_length, batch_size)
        if reason not in self._said:
            self._said.add(reason)
            logger.warning("torch decodes with these settings, and not CTranslate2: %s", reason)
        return list(flatten(policy.generate(part, block_loops, **settings) for part in chunked(tables, batch_size)))

    def _difference(self, search: BeamSearch, loop_length: int) -> str | None:
        """Why this search would give other texts. In int8 they differ anyway, so small differences pass."""
        if self.is_causal and (search.no_repeat_ngram_size or loop_length):
            return "it would count only a part of the prompt among the repeats"
        if not self.is_exact:
            return None
        if search.no_repeat_ngram_size:
            return "its no_repeat_ngram_size does not count the start token"
        if search.num_beams == 1:
            return None
        if self.is_causal:
            return "in a causal model's beam search, it drops an empty text unless that is the best"
        if loop_length:
            return "with block_loops it scores beams differently"
        if len(search.stop_ids) > 1:
            return "it keeps too few spare beams for a model with several end tokens"
        if search.length_penalty == 0:
            return "with length_penalty=0 it ends a search by another rule"
        if not search.early_stopping:
            return "it stops once num_beams texts are finished; add --early-stopping, or early_stopping=True"
        return None

    def _search(
        self, prompts: list[list[str]], search: BeamSearch, loop_length: int, batch_size: int
    ) -> list[list[int]]:
        options = {
            "beam_size": search.num_beams,
            "num_hypotheses": search.num_return_sequences,
            "length_penalty": search.length_penalty,
            "no_repeat_ngram_size": min(filter(None, (search.no_repeat_ngram_size, loop_length)), default=0),
            "end_token": search.stop_ids,
            "return_end_token": True,
            "asynchronous": True,
        }
        # A step reads all the weights however few texts are left in it, so large batches pay. But a causal model
        # takes a step for each token by which a prompt exceeds the shortest in its batch.
        batches = _even_batches(list(map(len, prompts)), batch_size * (1 if self.is_causal else 4), self.workers)
        results: dict[int, Any] = {}
        for batch in batches:
            started = self._start([prompts[index] for index in batch], search.max_new_tokens, options)
            results.update(zip(batch, started, strict=True))
        done = [results[index].result() for index in range(len(prompts))]
        return [list(map(int, text)) for one in done for text in (one.sequences if self.is_causal else one.hypotheses)]

    def _start(self, prompts: list[list[str]], limit: int, options: dict[str, Any]) -> list[Any]:
        if self.is_causal:
            return self.model.generate_batch(prompts, max_length=limit, include_prompt_in_result=False, **options)
        lengths = {"max_input_length": 0, "min_decoding_length": 0, "max_decoding_length": limit}
        return self.model.translate_batch(prompts, **lengths, **options)


def check_backend(backend: str) -> None:
    check_known("backend", [backend], BACKENDS)
    if backend != "torch" and not find_spec("ctranslate2"):
        raise InputError(f"the backend {backend} needs CTranslate2; run pip install ctranslate2")


def load_engine(policy: Policy, backend: str) -> Engine | None:
    """The engine for one of `BACKENDS`, or `None` if torch is to decode. The first use of a model converts it."""
    if backend == "torch":
        return None
    try:
        return Engine(_converted(policy), policy.kind == "causal", backend)
    except _CannotConvertError as error:
        logger.warning("torch decodes this model, and not CTranslate2: %s", error)
        return None


def _prompts(policy: Policy, tables: Sequence[Table]) -> list[list[str]]:
    inputs = policy.encode(tables)
    rows = zip(inputs["input_ids"], inputs["attention_mask"], strict=True)
    return [_names(ids[kept == 1].tolist()) for ids, kept in rows]


def _names(ids: Sequence[int]) -> list[str]:
    """CTranslate2 takes tokens by name. In a converted model, each is named after its id."""
    return list(map(str, ids))


def _even_batches(lengths: Sequence[int], batch_size: int, workers: int) -> list[list[int]]:
    """Batches of like length, with about as many tokens in each, and as many of them for each worker."""
    count, total, before = workers * math.ceil(len(lengths) / batch_size / workers), sum(lengths), 0
    numbers = {}
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        numbers[index], before = before * count // total, before + lengths[index]
    return list(map_reduce(numbers, numbers.__getitem__).values())


def _open(folder: Path, is_causal: bool, **options: Any) -> Any:
    import ctranslate2

    try:
        return (ctranslate2.Generator if is_causal else ctranslate2.Translator)(str(folder), **options)
    except RuntimeError as error:
        raise InputError(f"{folder}: cannot be loaded ({error!s:.120}); delete it to convert again") from error


def _converted(policy: Policy) -> Path:
    """The folder of the converted model. It holds float32, which CTranslate2 rounds to int8 as it loads."""
    import ctranslate2

    model = _plain_model(policy)
    try:
        cache = cached_assets_path("irltt", "ctranslate2", ctranslate2.__version__)
        folder = cache / _fingerprint(model, getattr(policy, "start_id", None))
        if not folder.exists():
            with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=cache, prefix=".partial") as scratch:
                if not folder.exists():  # another process may have held the lock
                    logger.info("Converting the model for CTranslate2, into %s", folder)
                    _convert(policy, model, Path(scratch)).rename(folder)
    except (OSError, ValueError) as error:  # the latter if a file is in the cache's place
        raise InputError(f"cannot save the converted model ({error}); set HF_ASSETS_CACHE to a folder") from error
    return folder


def _plain_model(policy: Policy) -> Any:
    model = policy.model
    if policy.kind == "pointer":
        raise _CannotConvertError("it has no pointer-generator")
    if model.device.type != "cpu":
        raise _CannotConvertError(f"irltt runs it only on a CPU, and the model is on {model.device}")
    if model.dtype != torch.float32 or getattr(model, "is_quantized", False):
        raise _CannotConvertError("the weights were not loaded in float32")
    if getattr(model.config.get_text_config(), "sliding_window", None):
        raise _CannotConvertError("irltt's check of a conversion is too short to cover a sliding window")
    try:
        return model if policy.adapter is None else merged(policy)
    except (ValueError, NotImplementedError, AttributeError) as error:
        raise _CannotConvertError("this kind of adapter cannot be merged into the weights") from error


def _fingerprint(model: PreTrainedModel, start_id: int | None) -> str:
    digest = hashlib.sha256(repr((_LAYOUT, start_id, model.config.to_json_string())).encode())
    for weight in model.state_dict().values():
        digest.update(weight.contiguous().numpy())
    return digest.hexdigest()[:32]


def _convert(policy: Policy, model: PreTrainedModel, scratch: Path) -> Path:
    from ctranslate2.converters import TransformersConverter

    model = copy.deepcopy(model)  # some converters take it apart
    if policy.kind == "seq2seq":
        model.config.decoder_start_token_id = getattr(policy, "start_id", None)
    if model.config.model_type == "bart":  # only the configs of older checkpoints say so
        model.config.normalize_before = False
    model.config.dtype = torch.float32
    model.config.save_pretrained(scratch)
    converter = TransformersConverter(str(scratch))
    converter.load_model = lambda *_, **__: model
    converter.load_tokenizer = lambda *_, **__: _numbered_tokens(policy)
    try:
        converter.convert(str(folder := scratch / "converted"), quantization="float32")
        difference = _compare(policy, _open(folder, policy.kind == "causal", intra_threads=torch.get_num_threads()))
    except OSError:
        raise
    except Exception as error:  # each family has a converter of its own, which can fail in any way
        raise _CannotConvertError(f"it cannot convert {type(model).__name__} ({error!s:.80})") from error
    if not difference < _TOLERANCE:
        raise _CannotConvertError(f"once converted, its log-probabilities are off by {difference:.2g}")
    return folder


def _numbered_tokens(policy: Policy) -> Any:
    """A tokenizer for the converter. A real one may have fewer tokens than the model, or no unknown token."""
    vocabulary = {str(number): number for number in range(policy.vocabulary_size)}
    special = dict.fromkeys(["bos_token", "eos_token", "unk_token", "pad_token"], str(policy.tokenizer.eos_token_id))
    return TokenizersBackend(tokenizer_object=Tokenizer(models.WordLevel(vocabulary)), **special)


def _compare(policy: Policy, converted: Any) -> float:
    """The largest difference between the two models' log-probabilities. A converter ignores settings that it lacks."""
    ids = torch.randint(policy.vocabulary_size, (1, 24), generator=torch.Generator().manual_seed(0))
    names = [_names(ids[0].tolist())]
    with evaluating(policy.model):
        if policy.kind == "causal":
            logits, [scored] = policy.model(input_ids=ids).logits, converted.score_batch(names)
        else:
            source, ids = ids, torch.nn.functional.pad(ids, (1, 0), value=getattr(policy, "start_id", None))
            logits = policy.model(input_ids=source, decoder_input_ids=ids).logits
            [scored] = converted.score_batch(names, names)
    expected = logits[0, :-1].log_softmax(1).gather(1, ids[0, 1:, None])[:, 0]
    return float((expected - torch.tensor(scored.log_probs[: len(expected)])).abs().max())
