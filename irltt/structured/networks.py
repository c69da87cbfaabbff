"""The energy networks of the three tasks. A good output has a low energy.

Each energy is `-(local score + global score)`. The local score is linear in the output, and the global score looks at
its variables together. Shapes: B examples, V variables in an output, and K values that a variable can take.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel

from irltt.packed.layers import drop, dropout
from irltt.structured.inference import descend

Context = tuple[Tensor, ...]  # the local scores (B, V, K), then whatever the global term needs from the input


class EnergyConfig(PreTrainedConfig):
    """The base of the networks' configs. It holds the settings of inference, which are saved with the model."""

    inference_steps: int = 10
    inference_step_size: float = 0.5


class EnergyNetwork(PreTrainedModel):
    """The base of the networks. `encode` reads the input once, and every step of inference reuses its result."""

    def encode(self, *inputs: Tensor) -> Context:
        """Compute everything that depends on the input alone."""
        raise NotImplementedError

    def global_score(self, context: Context, outputs: Tensor) -> Tensor:
        """Score the variables of each output together, from distributions (B, V, K) to scores (B,)."""
        raise NotImplementedError

    def energy(self, context: Context, outputs: Tensor) -> Tensor:
        """Return the energies (B,) of `outputs`, which hold a distribution for each variable (B, V, K)."""
        return -(context[0] * outputs).sum((1, 2)) - self.global_score(context, outputs)

    def forward(self, outputs: Tensor, *inputs: Tensor) -> Tensor:
        """Encode the inputs, and return the energies of `outputs`."""
        return self.energy(self.encode(*inputs), outputs)

    def infer(self, context: Context, noise: float = 0.0) -> list[Tensor]:
        """Descend the energy from uniform distributions, and return the distributions after each step."""
        fixed, config = tuple(part.detach() for part in context), self.config
        start = torch.zeros_like(fixed[0], dtype=torch.float)
        return descend(partial(self.energy, fixed), start, config.inference_steps, config.inference_step_size, noise)

    def _init_weights(self, module: nn.Module) -> None:
        """Keep PyTorch's initial weights, which Transformers would otherwise replace."""


class MultiLabelConfig(EnergyConfig):
    """The vocabulary and the sizes of a `MultiLabelEnergy`."""

    model_type = "irltt-multilabel"
    labels: list[str] | None = None
    features: list[str] | None = None
    hidden_size: int = 1000
    hidden_layers: int = 1
    global_size: int = 15
    input_dropout: float = 0.2
    dropout: float = 0.5
    label_bonus: float = 0.0  # added to each label's score when predicting, since F1 pays for a label below even odds


class MultiLabelEnergy(EnergyNetwork):
    """The network for labels. For features x and labels y, its energy is `-(MLP(x) · y + v · softplus(W y))`."""

    config_class = MultiLabelConfig

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        hidden = config.hidden_size
        self.first = nn.EmbeddingBag(len(config.features), hidden, mode="sum")  # a linear layer for sparse inputs
        nn.init.normal_(self.first.weight, std=len(config.features) ** -0.5)
        self.bias = nn.Parameter(torch.zeros(hidden))
        sizes = [hidden] * (config.hidden_layers - 1) + [len(config.labels)]
        layers = [(nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(hidden, size)) for size in sizes]
        self.local = nn.Sequential(*(part for layer in layers for part in layer))
        self.together = _scorer(len(config.labels), config.global_size)
        self.post_init()

    def encode(self, *inputs: Tensor) -> Context:
        ids, values = inputs
        values = dropout(values, self.config.input_dropout * self.training)
        counts = (present := values != 0).sum(1)
        scores = self.local(self.first(ids[present], counts.cumsum(0) - counts, values[present]) + self.bias)
        scores = scores + self.config.label_bonus * (not self.training)
        return (nn.functional.pad(scores[..., None], (1, 0)),)  # the value 0, "not this label", scores nothing

    def global_score(self, context: Context, outputs: Tensor) -> Tensor:
        return self.together(outputs[..., 1])[:, 0]


class TaggingConfig(EnergyConfig):
    """The vocabulary and the sizes of a `TaggingEnergy`."""

    model_type = "irltt-tagging"
    fields: list[str] | None = None
    traits: list[str] | None = None  # words, endings and shapes
    embedding_size: int = 50
    hidden_size: int = 64
    filters: int = 16
    word_dropout: float = 0.2
    dropout: float = 0.3


class TaggingEnergy(EnergyNetwork):
    """The network for tags. Its local score comes from a bidirectional LSTM over the words.

    Its global score is an MLP over max-pooled convolutions of words and tags, plus a score for each pair of
    neighbouring tags.
    """

    config_class = TaggingConfig

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        size, fields, filters = config.embedding_size, len(config.fields), config.filters
        self.embedding = nn.Embedding(len(config.traits) + 1, size, padding_idx=0)
        nn.init.normal_(self.embedding.weight[1:], std=0.3)
        self.ahead, self.back = (nn.LSTM(size, config.hidden_size, batch_first=True) for _ in range(2))
        self.dropout, self.local = nn.Dropout(config.dropout), nn.Linear(2 * config.hidden_size, fields)
        # A convolution over words and tags is a sum of two, and the first does not change during inference.
        self.over_words, self.over_tags = _Convolutions(size, filters), _Convolutions(fields, filters)
        self.together, self.pairs = _scorer(2 * filters, filters), nn.Parameter(torch.zeros(fields, fields))
        self.post_init()

    def encode(self, *inputs: Tensor) -> Context:
        ids, mask = inputs[0], inputs[1][..., None]
        if self.training:
            ids = ids * (torch.rand(ids.shape, device=ids.device) >= self.config.word_dropout)
        words = drop(self.dropout, self.embedding(ids).sum(2)) * mask
        places = torch.arange(ids.shape[1], device=ids.device)[:, None]
        mirror = (mask.sum(1, keepdim=True) - 1 - places) % ids.shape[1]  # reverses a row, and leaves its padding last
        backwards = self.back(words.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
        local = self.local(drop(self.dropout, torch.cat([self.ahead(words)[0], backwards], -1)))
        return local * mask, self.over_words(words), mask

    def global_score(self, context: Context, outputs: Tensor) -> Tensor:
        _, from_words, mask = context
        tags = outputs * mask
        strongest = ((from_words + self.over_tags(tags)).relu() * mask).max(1).values
        return self.together(strongest)[:, 0] + (tags[:, :-1] @ self.pairs * tags[:, 1:]).sum((1, 2))


class ProgramConfig(EnergyConfig):
    """The vocabulary and the sizes of a `ProgramEnergy`."""

    model_type = "irltt-programs"
    tokens: list[str] | None = None
    length: int = 5
    image_size: list[int] | None = None
    has_pictures: bool = False
    channels: int = 16
    hidden_size: int = 256
    filters: int = 32


class ProgramEnergy(EnergyNetwork):
    """The network for programs. Its local score comes from a CNN's encoding of the image, and from `PictureFit`.

    Its global score is an MLP over that encoding and over convolutions of the program.
    """

    config_class = ProgramConfig

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        hidden, tokens, filters = config.hidden_size, len(config.tokens), config.filters
        self.image = _image_encoder(config.channels, hidden)
        self.local, self.code = nn.Linear(hidden, config.length * tokens), nn.Linear(hidden, filters)
        self.embedding, self.over_tokens = nn.Linear(tokens, filters, bias=False), _Convolutions(filters, filters)
        self.fit = PictureFit(config.length, tokens) if config.has_pictures else None
        self.together = _scorer((2 * config.length + 1) * filters, 2 * filters)
        self.post_init()

    def encode(self, *inputs: Tensor) -> Context:
        code = self.image(inputs[0][:, None].float())
        local = self.local(code).unflatten(1, (self.config.length, -1))
        return local + self.fit(inputs[0]) if self.fit else local, self.code(code)

    def global_score(self, context: Context, outputs: Tensor) -> Tensor:
        program = self.over_tokens(self.embedding(outputs)).relu().flatten(1)
        return self.together(torch.cat([program, context[1]], 1))[:, 0]


class PictureFit(nn.Module):
    """Scores each token by how well its picture overlaps a map that a CNN makes of the image for each variable.

    The CNN is the same everywhere in the image, so what it learns about a shape in one place holds in all places.
    """

    pictures: Tensor

    def __init__(self, variables: int, tokens: int) -> None:
        super().__init__()
        self.shrink = nn.AdaptiveAvgPool2d(16)
        self.maps = nn.Sequential(nn.Conv2d(1, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, variables, 5, padding=2))
        self.register_buffer("pictures", torch.zeros(tokens, 16 * 16))

    def set_pictures(self, pictures: Tensor) -> None:
        self.pictures.copy_(nn.functional.normalize(self.shrink(pictures.float()).flatten(1)))

    def forward(self, images: Tensor) -> Tensor:
        return self.maps(self.shrink(images[:, None].float())).flatten(2) @ self.pictures.T


def _image_encoder(channels: int, size: int) -> nn.Module:
    return nn.Sequential(
        *(nn.AdaptiveAvgPool2d(32), nn.Conv2d(1, channels, 4, 2, 1), nn.ReLU()),
        *(nn.Conv2d(channels, 2 * channels, 4, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(128 * channels, size), nn.LayerNorm(size), nn.ReLU()),
    )


class _Convolutions(nn.Module):
    """Applies convolutions of widths 2 and 3 along the variables of (B, V, size), and concatenates their results."""

    def __init__(self, size: int, filters: int) -> None:
        super().__init__()
        self.two, self.three = nn.Linear(2 * size, filters), nn.Linear(3 * size, filters)

    def forward(self, rows: Tensor) -> Tensor:
        padded = nn.functional.pad(rows, (0, 0, 1, 1))
        windows = torch.cat([padded[:, :-2], rows, padded[:, 2:]], -1)
        return torch.cat([self.two(windows[..., : self.two.in_features]), self.three(windows)], -1)


def _scorer(size: int, hidden: int) -> nn.Module:
    return nn.Sequential(nn.Linear(size, hidden), nn.Softplus(), nn.Linear(hidden, 1))


for _network in (MultiLabelEnergy, TaggingEnergy, ProgramEnergy):
    AutoConfig.register(_network.config_class.model_type, _network.config_class)
    AutoModel.register(_network.config_class, _network)
