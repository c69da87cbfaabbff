"""Have an instruction model write the texts, on this machine or on a server. Start at `generator.py`."""

DEFAULT_WRITER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
