"""Finds out whether a causal model can be packed, by trying it on a few tokens. No model is known by its name."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers import PreTrainedModel

from irltt.packed.causal import CausalPath
from irltt.packed.int8 import without_rounding
from irltt.packed.interface import CannotPack, PackedMask, PackedModel
from irltt.packed.language import WeightedSequence
from irltt.packed.layers import share_weights
from irltt.packed.packing import Packing
from irltt.packed.trees import TreeAttention

# The first two share a beginning. The third follows them when packed, far from its true positions.
_ROWS = [[3, 4, 5, 6, 7], [3, 4, 8, 9, 5], [7, 9, 3, 8, 4]]


@torch.no_grad()
def probe(model: PreTrainedModel) -> bool:
    """Raise an exception if the model cannot be packed. Otherwise, say whether it has a `linear_head`.

    It works on a copy, so the model's mode, its gradients and the random state stay as they are.
    """
    if any(map(_depends_on_length, model.modules())):
        raise CannotPack("its position encoding changes with the length of the input")
    if any(hasattr(module, "layers_are_rescaled") for module in model.modules()):  # RWKV
        raise CannotPack("it rescales its weights in place, and a copy would share them")
    model, device = share_weights(model, {}).eval(), model.device
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.autocast(device.type, enabled=False):
        _check_isolation(model)
        linear_head = _has_linear_head(model)
        with _InFloat32(), without_rounding(model):
            _check_results(CausalPath(model, linear_head))
    return linear_head


class _InFloat32(TorchFunctionMode):
    """Widens half-precision weights as each is used. Their rounding can be as large as the effect of a wrong mask."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widen(value: Any) -> Any:
            return value.float() if isinstance(value, Tensor) and value.dtype in (torch.bfloat16, torch.half) else value

        return function(*map(widen, args), **{name: widen(value) for name, value in (kwargs or {}).items()})


def _depends_on_length(module: nn.Module) -> bool:
    """These act only on inputs of thousands of tokens, which a probe cannot afford."""
    rope = str(getattr(module, "rope_type", ""))
    return "dynamic" in rope or "longrope" in rope or bool(getattr(module, "attn_temperature_tuning", False))


def _run(packed: PackedModel, head: Any) -> Tensor:
    """The logits of all the rows' tokens, laid end to end."""
    packing = Packing(_ROWS, packed.copy.device)

    def attend(query: Tensor, key: Tensor, value: Tensor, mask: PackedMask, *settings: Any) -> Tensor:
        if mask.rule(0, 0, packing.positions[0], packing.positions[1]):
            raise CannotPack("its tokens attend to later ones")
        return TreeAttention(packing, block_size=1)(query, key, value, mask, *settings)  # a mask would pass NaN on

    return packed(packing.tokens, packing.positions, attend, head)


def _check_isolation(model: PreTrainedModel) -> None:
    """NaN in the second row must not reach the third. That shows a recurrence or a convolution, however weak."""
    packed, embedding = PackedModel(model), model.get_input_embeddings()
    second = torch.arange(len(_ROWS), device=model.device).repeat_interleave(len(_ROWS[0])) == 1
    packed.copy.get_input_embeddings().forward = lambda ids: embedding(ids).masked_fill(second[:, None], torch.nan)
    if _run(packed, model.get_output_embeddings())[~second].isnan().any():
        raise CannotPack("it mixes tokens outside Transformers' AttentionInterface")


def _has_linear_head(model: PreTrainedModel) -> bool:
    """Whether the logits are `states @ weight.T`. Large made-up outputs show any cap or scale after that layer."""
    head = model.get_output_embeddings()
    if type(head) is not nn.Linear or head.bias is not None:
        return False
    large = torch.linspace(-1e4, 1e4, head.out_features).to(head.weight)
    return bool((_run(PackedModel(model), lambda states: large.repeat(len(states), 1)) == large).all())


def _check_results(path: CausalPath) -> None:
    """Scoring and decoding must both give what the model's own forward pass gives, within rounding."""
    ids = torch.tensor(_ROWS, device=path.device)
    logits = path.model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False).logits.float()
    log_probs = logits[:, 1:-1].log_softmax(-1).gather(2, ids[:, 2:, None]).sum((1, 2))

    texts = [WeightedSequence(number, row[2:]) for number, row in enumerate(_ROWS)]
    scored = path.log_probs([row[:2] for row in _ROWS], texts)
    decoder = path.decoder([row[:-1] for row in _ROWS], 1)
    decoded = torch.stack([decoder.step(None), decoder.step(ids[:, -1])], 1)

    for packed, own in (scored, log_probs), (decoded, logits[:, -2:]):
        if not (packed - own).norm() <= 1e-3 * own.norm():
            raise CannotPack("a packed pass does not reproduce its logits")
