"""The pointer-generator. Its modules are saved beside each model as remote code, so they import no more of irltt."""

from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from .configuration_pointer import PointerGeneratorConfig
from .modeling_pointer import PointerGenerator
from .tokenization_pointer import PointerTokenizer

# Within irltt, the installed classes load a saved model, and its copy of the code is never run.
AutoConfig.register(PointerGeneratorConfig.model_type, PointerGeneratorConfig)
AutoModelForSeq2SeqLM.register(PointerGeneratorConfig, PointerGenerator)
AutoTokenizer.register(PointerGeneratorConfig, PointerTokenizer)

PointerGeneratorConfig.register_for_auto_class()
PointerGenerator.register_for_auto_class("AutoModelForSeq2SeqLM")
PointerTokenizer.register_for_auto_class()

__all__ = ["PointerGenerator", "PointerGeneratorConfig", "PointerTokenizer"]
