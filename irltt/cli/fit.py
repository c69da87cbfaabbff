"""The command `fit` learns a reward's weights from people's choices, labels, ratings or edits, without a model."""

import argparse

from irltt.cli.options import open_sheet
from irltt.errors import InputError, located
from irltt.pretrained.saved import ADAPTER, WEIGHTS_FILE, WHOLE_MODEL, files_of
from irltt.storage.files import check_writable
from irltt.storage.resuming import refusal


def fit(args: argparse.Namespace) -> None:
    if args.output:
        if files_of(args.output, (*WHOLE_MODEL, *ADAPTER)):
            raise InputError(f"{args.output}: holds a model, whose reward must stay with it; choose another --output")
        if files_of(args.output, (WEIGHTS_FILE,)) and not args.overwrite:
            raise refusal(args.output, "holds a reward already", "--output")
        check_writable(args.output / WEIGHTS_FILE)
    examples = open_sheet(args, purpose="train", finds_prompts=True, expects_feedback=True).examples()

    from irltt.cli.process import prepare_process
    from irltt.irl.reward import LearnedReward
    from irltt.recipe.summary import print_weights

    prepare_process()
    reward = LearnedReward(args.rewards, reward_directions=dict.fromkeys(args.more, 1) | dict.fromkeys(args.less, -1))
    with located(args.data):
        reward.fit(examples)
    print_weights("Learned reward weights:", reward.weights, reward.evidence)
    if args.output:
        reward.save_pretrained(args.output)
        print(f"Saved in {args.output}. Pass that as --reward to irltt generate, or as reward_weights to train.")
