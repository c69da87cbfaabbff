"""The baselines for shape programs: python recipes/structured/shape_baselines.py parser beam --seconds 300"""

import argparse

import torch
from beam import iterative_beam_search
from comparing import Bench, Predict, main
from policy import Policy
from torch import Tensor, nn

_SIZE = 256


class ImageReader(nn.Module):
    """The energy network's view of an image: its CNN's code, at every step, and the fit of each token's picture."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        network = bench.task.new_network([], {"hidden_size": _SIZE})
        self.encoder, self.fit = network.image, network.fit

    def forward(self, images: Tensor) -> Tensor:
        code, fit = self.encoder(images[:, None].float()), self.fit(images)
        return torch.cat([code[:, None].expand(-1, fit.shape[1], -1), fit], 2)


def neural_parser(bench: Bench, args: argparse.Namespace) -> Predict:
    policy = Policy(ImageReader(bench), _SIZE, len(bench.config.tokens), args.entropy)
    return bench.fit(policy, args.seconds, args.learning_rate, batch_size=64)


if __name__ == "__main__":
    main("shapes_sgspen.yaml", "shape_baselines", {"parser": neural_parser, "beam": iterative_beam_search})
