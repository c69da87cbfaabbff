"""Judge what a text means, with an entailment model. Of all the checks, only these need torch."""

DEFAULT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"  # for English, under the MIT licence
DEFAULT_FLUENCY_MODEL = "HuggingFaceTB/SmolLM2-135M"  # for English, under Apache-2.0
