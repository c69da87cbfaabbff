"""Runs DistilBERT for question answering on packed tokens, for the reconstruction reward."""

from torch import Tensor
from transformers import PreTrainedModel

from irltt.packed.language import Prompts
from irltt.packed.layers import attention
from irltt.packed.packing import Packing


def span_logits(model: PreTrainedModel, windows: Prompts) -> Tensor:
    """The logits of an answer's start and end, (windows, width, 2), without dropout."""
    packing = Packing(windows, model.device)
    padding = packing.padding_bias()
    states = model.distilbert.embeddings(packing.tokens[None], position_ids=packing.positions[None])[0]
    for block in model.distilbert.transformer.layer:
        own = block.attention
        query, key, value = (
            packing.spread(part(states).unflatten(1, (own.n_heads, -1))) for part in (own.q_lin, own.k_lin, own.v_lin)
        )
        mixed = packing.gather(attention(query, key, value, padding, own.scaling, 0))
        states = block.sa_layer_norm(own.out_lin(mixed).add_(states))
        states = block.output_layer_norm(block.ffn(states).add_(states))
    return packing.spread(model.qa_outputs(states)[:, None])[:, 0]
