"""irltt's side of each case."""

from irltt import IRLConfig, IRLTrainer, TableToText
from irltt.pretrained.saved import SavedReward
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.rewards.specs import resolve_rewards
from irltt.tables.columns import Columns
from speed.turns import Turns
from speed.workloads import ECONOMY, ECONOMY_SHARES, EXACT, SAMPLES, Workload, sampled_texts, step_reward


def trainer_for(work: Workload, turns: Turns, settings: dict, rewards: list | None = None, **own) -> IRLTrainer:
    sizes = {"per_device_train_batch_size": work.batch_size, "max_completion_length": work.max_length}
    policy = work.policy()
    own |= {"prompt_format": policy.prompt_format} if work.prompt_examples else {}
    args = IRLConfig(
        num_generations=SAMPLES, load_best_model_at_end=False, overwrite_output_dir=True, **sizes, **settings, **own
    )
    data = {"train_dataset": work.examples, "processing_class": policy.tokenizer}
    trainer = IRLTrainer(policy.model, args, reward_funcs=rewards, callbacks=[turns], **data)
    trainer.corpus.policy.examples = policy.examples  # the peers' prompts show these
    return trainer


def rl_step(work: Workload, turns: Turns, settings: dict) -> None:
    def reward(tables, completions, completion_ids):
        turns.tokens += sum(map(len, completion_ids))
        return step_reward(tables, completions)

    trainer_for(work, turns, settings, [reward], stage="rl", ce_coef=0).train()  # the baselines have no cross-entropy


def mle(work: Workload, turns: Turns, settings: dict) -> None:
    trainer_for(work, turns, settings, stage="mle").train()


def generate(work: Workload, turns: Turns, settings: dict) -> None:
    """Greedy, and with the checks that `TableToText` makes of each text."""
    policy = work.policy(turns.device)
    policy.set_decoding(max_new_tokens=work.max_length)
    generator = TableToText(policy, SavedReward({}), Columns())
    for _ in turns:
        results = generator(work.examples, batch_size=work.batch_size, progress=False)
        turns.tokens += sum(
            len(policy.target([], result["text"])) - ("cut_off" in result["problems"]) for result in results
        )


def rewards(work: Workload, turns: Turns, settings: dict) -> None:
    scorer = RewardSet(resolve_rewards(EXACT))
    scorer.to(turns.device)
    pairs = zip(*sampled_texts(work.examples), strict=True)
    texts = [Completion(example, text, [], "", example.references) for example, text in pairs]
    for _ in turns:
        scorer.raw(texts)


def exact_epoch(work: Workload, turns: Turns, settings: dict, specs: list = EXACT, shares: dict | None = None) -> None:
    def count(completion_ids):
        turns.tokens += sum(map(len, completion_ids))
        return [None] * len(completion_ids)

    trainer_for(work, turns, settings, [*specs, count], stage="rl", reward_shares=shares, num_weight_samples=2).train()


def economy_epoch(work: Workload, turns: Turns, settings: dict) -> None:
    turns.epochs_per_turn = 4  # an epoch's time depends on which table is drawn
    exact_epoch(work, turns, settings | {"num_train_epochs": 4 * turns.rounds}, ECONOMY, ECONOMY_SHARES)
