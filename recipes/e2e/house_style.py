"""Run house_style.yaml and its baselines, for each style and seed: python recipes/e2e/house_style.py DATA_DIR

It starts from the stage `mle` of e2e/pointer_best, and goes on from the runs that its results file already holds.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from house_styles import DEMONSTRATIONS, STYLES, figures, held_out_tables, result_of, training_tables

from irltt import IRLTrainer
from irltt.cli.process import prepare_process
from irltt.recipe.record import commit_of
from irltt.recipe.schema import load_recipe
from irltt.rewards.specs import resolve_rewards

HERE = Path(__file__).parent
UNDESCRIBED = 448
RANDOM_WEIGHTINGS = 8
FINE_TUNING_RATE = 2e-4  # the best of three on the style "inverted"


def run(name: str, style: str, seed: int, args: argparse.Namespace, changes: dict[str, Any]) -> dict[str, Any]:
    """Train the recipe's stage with `changes` to its settings, and measure the texts for the held-out tables."""
    overrides = {f"stages.irl.{key}": value for key, value in changes.items()}
    folder = args.output_dir / f"{style}_{seed}_{name}"
    recipe = load_recipe(
        str(HERE / "house_style.yaml"),
        {"data.train": "-", "seed": seed, "output_dir": folder, "overwrite_output_dir": True} | overrides,
    )
    [stage], held_out = recipe.stages, held_out_tables(args.data_dir, style)
    trainer = IRLTrainer(
        args.model,
        recipe.config(stage),
        reward_funcs=resolve_rewards(stage.reward_funcs, HERE),
        train_dataset=training_tables(args.data_dir, style, seed, UNDESCRIBED),
        eval_dataset=held_out if name == "conditional" else None,
    )
    result: dict[str, Any] = {"commit": commit_of(recipe.path)}
    if name != "warm_start":
        trainer.train()
        result |= {"seconds": round(trainer.time_limit.seconds), "steps": trainer.state.global_step}
    texts = trainer.predict(held_out).predictions
    result |= figures(style, held_out, texts, folder)
    return result | {"weights": trainer.reward_weights, "evidence": trainer.evidence}


def baselines(learned: dict[str, Any], is_first_seed: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the changes for each run that the conditional learner is compared with."""
    as_long = {"max_steps": 10**6, "max_minutes": learned["seconds"] / 60, "lr_scheduler_type": "constant"}
    yield "fine_tuned", {"stage": "mle", "learning_rate": FINE_TUNING_RATE, "logging_steps": 200, **as_long}
    if is_first_seed:
        yield "warm_start", {"stage": "mle"}
        yield "equal", {"stage": "rl"}
        rounds = {"steps_per_round": 10, "weight_updates_per_round": 1, "num_weight_samples": DEMONSTRATIONS}
        yield "paper", {"weight_learner": "paper", **rounds}
        for number in range(RANDOM_WEIGHTINGS):
            yield (
                f"random_{number}",
                {"stage": "rl", "reward_weights": random_weights(number, learned["evidence"]["spreads"])},
            )


def random_weights(seed: int, spreads: dict[str, float]) -> dict[str, float]:
    """Draw a direction at random. It is in units of the rewards' spreads, so their careless scales do it no harm."""
    rng = random.Random(seed)
    return {name: rng.gauss() / spread / len(spreads) ** 0.5 for name, spread in spreads.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--model", default="runs/e2e/pointer_best/stages/mle")
    parser.add_argument(
        "--styles", nargs="+", choices=STYLES, default=["terse", "long", "three_sentences", "some_thirty_words"]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="all baselines run for the first")
    parser.add_argument("--baselines", nargs="*", help="run only these, such as fine_tuned")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/e2e/house_style"))
    parser.add_argument("--results", type=Path, default=HERE / "results/house_style.json")
    args = parser.parse_args()
    prepare_process()

    def recorded(name: str, style: str, seed: int, changes: dict[str, Any]) -> dict[str, Any]:
        return result_of(args.results, style, name, seed, lambda: run(name, style, seed, args, changes))

    for seed in reversed(args.seeds):
        for style in args.styles:
            for name, changes in baselines(recorded("conditional", style, seed, {}), seed == args.seeds[0]):
                if args.baselines is None or name in args.baselines:
                    recorded(name, style, seed, changes)


if __name__ == "__main__":
    main()
