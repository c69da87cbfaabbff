"""The reward for fluency, which is a language model's perplexity with its sign turned."""

from irltt.metrics.perplexity import LanguageModel


class Perplexity(LanguageModel):
    """Rewards fluent text, as a causal language model judges it (Ghosh et al. 2021, section 2.2).

        reward = -exp(mean over the text's tokens of -log p(token | the tokens before it))

    For training, `RewardSet` scales this to the range from 0 to 1 (eq. 9 of that paper).

    Args:
        model: The language model's folder or name on the Hub. The default is GPT-2.
        batch_size: The number of texts in a forward pass. By default a pass is filled up to a number of tokens.
        dtype: "float32" or "bfloat16".
        revision: The model's branch, tag or commit on the Hub.

    Example:
        >>> reward = Perplexity("distilbert/distilgpt2")
        >>> fluent, garbled = reward(["She was born in London.", "London in born was She."])
        >>> 0 > fluent > garbled
        True
    """

    needs_scaling = True

    def __call__(self, completions: list[str], **_: object) -> list[float]:
        return [-perplexity for perplexity in self.perplexities(completions)]
