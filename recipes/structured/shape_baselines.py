"""The baselines for shape programs: python recipes/structured/shape_baselines.py parser beam --seconds 300"""

import argparse

from beam import iterative_beam_search
from comparing import Bench, Predict, main
from policy import Policy
from torch import Tensor, nn

from irltt.structured.networks import image_encoder

_SIZE = 256


class ImageReader(nn.Module):
    """The energy network's CNN, whose code is the input at every step."""

    def __init__(self, channels: int, length: int) -> None:
        super().__init__()
        self.encoder, self.length = image_encoder(channels, _SIZE), length

    def forward(self, images: Tensor) -> Tensor:
        return self.encoder(images[:, None].float())[:, None].expand(-1, self.length, -1)


def neural_parser(bench: Bench, args: argparse.Namespace) -> Predict:
    config = bench.config
    policy = Policy(ImageReader(config.channels, config.length), _SIZE, len(config.tokens), args.entropy)
    return bench.fit(policy, args.seconds, args.learning_rate, batch_size=64)


if __name__ == "__main__":
    main("shapes_sgspen.yaml", "shape_baselines", {"parser": neural_parser, "beam": iterative_beam_search})
