"""The layers of GPT-2 and of Llama, on packed tokens (N). What a token attends to is the caller's choice."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from irltt.packed.layers import Project, drop, embed, rate_of, run_block

# From a layer's number, queries, keys and values (N, heads, size), a scale and a dropout rate to (N, heads * size).
Attend = Callable[[int, Tensor, Tensor, Tensor, float, float], Tensor]
Stack = Callable[[Any, Tensor, Tensor, Attend, Project], Tensor]


def gpt2(model: Any, tokens: Tensor, positions: Tensor, attend: Attend, project: Project) -> Tensor:
    def layer(block: Any, states: Tensor) -> Tensor:
        own, mlp = block.attn, block.mlp
        query, key, value = project(own.c_attn, block.ln_1(states)).unflatten(1, (3, own.num_heads, -1)).unbind(1)
        mixed = attend(own.layer_idx, query, key, value, own.scaling, rate_of(own.attn_dropout))
        states = states + drop(own.resid_dropout, project(own.c_proj, mixed))
        inner = activate(model.config.activation_function, mlp.act, project(mlp.c_fc, block.ln_2(states)))
        return states + drop(mlp.dropout, project(mlp.c_proj, inner))

    body = model.transformer
    states = drop(body.drop, embed(body.wte, tokens, model.lm_head) + body.wpe(positions))
    for block in body.h:
        states = run_block(block, layer, states)
    return body.ln_f(states)


def llama(model: Any, tokens: Tensor, positions: Tensor, attend: Attend, project: Project) -> Tensor:
    def layer(block: Any, states: Tensor) -> Tensor:
        own, mlp, normed = block.self_attn, block.mlp, block.input_layernorm(states)
        query, key, value = (
            project(part, normed).unflatten(1, (-1, own.head_dim)) for part in (own.q_proj, own.k_proj, own.v_proj)
        )
        query, key = apply_rotary_pos_emb(query, key, cos[0], sin[0])
        key, value = (part.repeat_interleave(own.num_key_value_groups, 1) for part in (key, value))
        mixed = attend(own.layer_idx, query, key, value, own.scaling, own.attention_dropout * own.training)
        states = states + project(own.o_proj, mixed)
        normed = block.post_attention_layernorm(states)
        return states + project(
            mlp.down_proj, mlp.act_fn(project(mlp.gate_proj, normed)) * project(mlp.up_proj, normed)
        )

    body = model.model
    states = embed(body.embed_tokens, tokens, model.lm_head)
    cos, sin = body.rotary_emb(states, position_ids=positions[None])
    for block in body.layers[: model.config.num_hidden_layers]:
        states = run_block(block, layer, states)
    return body.norm(states)


def activate(name: str, own: nn.Module, inputs: Tensor) -> Tensor:
    """Transformers spells `gelu_new` out in eight operations, each of which keeps a tensor for the backward pass."""
    return nn.functional.gelu(inputs, approximate="tanh") if name == "gelu_new" else own(inputs)
