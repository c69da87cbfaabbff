"""The command `fit` learns a reward's weights from people's choices, labels, ratings or edits, without a model."""

import argparse
from typing import Any

from irltt.cli.options import load_judge, open_sheet
from irltt.errors import InputError, located
from irltt.pretrained.saved import ADAPTER, JUDGE_FILE, WEIGHTS_FILE, WHOLE_MODEL, files_of
from irltt.storage.files import check_writable
from irltt.storage.resuming import refusal
from irltt.tables.example import Example
from irltt.tables.feedback import WITH_SAMPLES


def fit(args: argparse.Namespace) -> None:
    if bool(args.rewards) == bool(args.judge):
        raise InputError("give either --rewards, to fit a reward, or --judge, to fit the judge's verdict")
    if args.output:
        if files_of(args.output, (*WHOLE_MODEL, *ADAPTER)):
            raise InputError(f"{args.output}: holds a model, whose reward must stay with it; choose another --output")
        if files_of(args.output, (JUDGE_FILE if args.judge else WEIGHTS_FILE,)) and not args.overwrite:
            raise refusal(args.output, "holds a reward already", "--output")
        check_writable(args.output / WEIGHTS_FILE)
    examples = open_sheet(args, WITH_SAMPLES, purpose="train", finds_prompts=True, expects_feedback=True).examples()
    if judge := load_judge(args, None, examples):
        _fit_the_judge(judge, examples, args)
    else:
        _fit_a_reward(examples, args)


def _fit_the_judge(judge: Any, examples: list[Example], args: argparse.Namespace) -> None:
    from irltt.irl.reviewing import FEWEST_REVIEWED, learn_from_review
    from irltt.recipe.summary import print_weights

    if not learn_from_review(judge, examples):
        raise InputError(f"{args.data}: has under {FEWEST_REVIEWED} texts with a yes, a no or an edit; review more")
    print_weights("The weights of the judge's signals:", judge.quality.weights, {})
    if args.output:
        judge.save_pretrained(args.output)
        print(f"Saved in {args.output}. Use it with --judge {args.output}")


def _fit_a_reward(examples: list[Example], args: argparse.Namespace) -> None:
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
