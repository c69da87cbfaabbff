"""Settings of the pointer-generator."""

from transformers import PreTrainedConfig


class PointerGeneratorConfig(PreTrainedConfig):
    """The sizes default to those of Wang et al. (2018), "Describing a Knowledge Base"."""

    model_type = "irltt_pointer_generator"

    vocab_size: int = 1000
    num_slot_types: int = 100
    hidden_size: int = 256
    row_embedding_size: int = 5
    max_rows: int = 64  # later rows share the last row embedding
    dropout: float = 0.3
    coverage_coef: float = 1.5
    pad_token_id: int = 0
    unk_token_id: int = 1
    bos_token_id: int = 2
    decoder_start_token_id: int = 2
    eos_token_id: int = 3
    is_encoder_decoder: bool = True
