"""Try a stage on a few batches, and project what all of it will take."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import psutil
import torch

from irltt.policies.sampling import Sample
from irltt.rewards.reward_set import Completion
from irltt.runtime.randomness import uniforms
from irltt.training.batches import Batches, TableBatch
from irltt.training.corpus import Corpus
from irltt.training.evaluation import evaluate_corpus
from irltt.training.rollouts import Rollouts
from irltt.training.rounds import RewardLearning
from irltt.training.step import PolicyGradientStep
from irltt.training.trainer import IRLTrainer

_TIMED_STEPS = 5
_PATIENCE = 20  # seconds after which no further step is timed


@dataclass
class Projection:
    """The time, memory and disk space that a stage is expected to take."""

    steps: int
    training_seconds: float
    other_seconds: float  # evaluations and weight updates
    peak_bytes: int  # of this process so far
    model_bytes: int
    checkpoint_bytes: int  # of all that exist at one time


class _StandIns(Rollouts):
    """Rollouts that have the model do the work, and then return references in place of its texts.

    An untrained model's own texts would say nothing about what a trained model's will cost.
    """

    longest = False  # whether every text runs to the length limit

    def sample(self, indices: Sequence[int], samples: int, purpose: str, time: int) -> list[Sample]:
        texts = [self.stand_in(index, turn) for index in indices for turn in range(samples)]
        numbers = uniforms(0, purpose, time, indices, samples, max(map(len, texts)))
        with self.autocast():
            self.corpus.policy.sample(self.corpus.tables(indices), numbers, to_the_limit=True)
        return [Sample(row // samples, ids, 0.0) for row, ids in enumerate(texts)]

    def decode(self, indices: Sequence[int], **settings: Any) -> list[Completion]:
        texts = [self.stand_in(index, 0) for index in indices]
        length = max(map(len, texts))
        super().decode(indices, **settings | {"min_new_tokens": length, "max_new_tokens": length})
        return [self.corpus.completion(index, ids) for index, ids in zip(indices, texts, strict=True)]

    def stand_in(self, index: int, turn: int) -> list[int]:
        """The table's first reference, or else its values. It is rotated by `turn`, as like beginnings cost less."""
        policy, table, limit = self.corpus.policy, self.corpus.examples[index].table, self.args.max_completion_length
        targets = self.corpus.targets[index] or [policy.target(table, " and ".join(slot["value"] for slot in table))]
        ids = [token for token in targets[0] if token != policy.unpredicted_id] or [policy.end_id]
        length = limit if self.longest else min(len(targets[0]), limit or math.inf)
        return [ids[(turn + place) % len(ids)] for place in range(int(length or 0))]


class _NothingSkipped(PolicyGradientStep):
    """A real step skips samples that tie, as stand-ins often do. This one makes every sample count."""

    def advantages(self, *arguments: Any, **keywords: Any) -> torch.Tensor:
        return super().advantages(*arguments, **keywords) + 1e-3


class DryRun:
    """Times a few batches of a trainer's stage. It changes the model, so that trainer is of no further use."""

    def __init__(self, trainer: IRLTrainer) -> None:
        self.trainer, self.args, self.corpus = trainer, trainer.args, trainer.corpus
        self.rollouts, real = self._stand_ins(self.corpus), trainer.reward_learning
        self.learning = RewardLearning(self.rollouts, real.reward) if real else None
        if self.learning:
            trainer.objective = _NothingSkipped(self.learning, trainer.metrics_buffer)
            greedy = [[0.0] * len(self.rollouts.rewards.names)] * len(self.corpus)
            self.learning.baselines.load_state_dict({"experts": [], "greedy": greedy})
        if self.args.activation_checkpointing:  # `Trainer` switches it on only in `train`
            every = (self.args.activation_checkpointing_kwargs or {}).get("every_n_layers", 1)
            trainer.model.activation_checkpointing_enable(every_n_layers=every)
        trainer.current_gradient_accumulation_steps = 1
        self.optimizer = trainer.create_optimizer()

    def project(self, tests: Corpus | None) -> Projection:
        args, batches = self.args, Batches(self.corpus, self.args)
        steps = args.max_steps if args.max_steps > 0 else math.ceil(args.num_train_epochs * batches.steps)
        self._take_longest(batches)
        step_seconds = self._mean_step(batches) * args.gradient_accumulation_steps

        def count(strategy: str, every: float) -> int:
            interval = batches.steps if strategy == "epoch" else every * steps if every and every < 1 else every
            return 0 if strategy == "no" else math.ceil(steps / (interval or steps))

        evaluations = count(args.eval_strategy, args.eval_steps)
        other = (evaluations + 2) * self._evaluation(self.trainer.held_out) + self._evaluation(tests)
        other += self._weight_updates(steps, batches.steps)
        saves = count(args.save_strategy, args.save_steps)
        saves = min(saves, (args.save_total_limit or saves) + 1)  # an old one goes only when the new one is whole
        model, state = self._sizes()
        return Projection(steps, steps * step_seconds, other, peak_bytes(args.device), model, saves * (model + state))

    def _stand_ins(self, corpus: Corpus) -> _StandIns:
        return _StandIns(**vars(self.trainer.rollouts_for(corpus)))

    def _step(self, batch: TableBatch) -> None:
        self.trainer.training_step(self.trainer.model, {"batch": batch})
        torch.nn.utils.clip_grad_norm_(self.trainer.model.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _take_longest(self, batches: Batches) -> None:
        """Find the peak memory: make the optimiser's state, then train and validate on the longest examples."""
        items = sorted(batches.dataset, key=batches.length)[-self.args.per_device_train_batch_size :]
        batch = TableBatch(items, 0, 1 / len(items), 1 / sum(map(batches.length, items)))
        self._step(replace(batch, items=items[:1]))
        self.rollouts.longest = True
        self._step(batch)
        self.rollouts.longest = False
        if held_out := self.trainer.held_out:
            ranked = sorted(range(len(held_out)), key=held_out.input_lengths.__getitem__)
            decoding = self._stand_ins(held_out)
            decoding.longest = True
            decoding.decode(ranked[-self.args.per_device_eval_batch_size :])

    def _mean_step(self, batches: Batches) -> float:
        """The seconds that a batch takes, from a few batches of middling length, scaled to the mean length."""
        ranked = sorted((each["batch"] for each in batches), key=lambda batch: sum(map(batches.length, batch.items)))
        sizes = [sum(map(batches.length, batch.items)) for batch in ranked]
        chosen = sorted(range(len(ranked)), key=lambda rank: abs(rank - len(ranked) // 2))[:_TIMED_STEPS]
        seconds, size = 0.0, 0
        for rank in chosen:
            seconds, size = seconds + _timed(self._step, ranked[rank]), size + sizes[rank]
            if seconds > _PATIENCE:
                break
        return seconds / size * sum(sizes) / len(sizes)

    def _evaluation(self, corpus: Corpus | None) -> float:
        """The seconds that evaluating `corpus` takes, from one batch of middling length in each process."""
        if corpus is None:
            return 0.0
        ranked = sorted(range(len(corpus)), key=corpus.input_lengths.__getitem__)
        size = min(len(corpus), self.args.per_device_eval_batch_size * self.args.world_size)
        part = Corpus([corpus.examples[index] for index in ranked[(len(corpus) - size) // 2 :][:size]], corpus.policy)
        part.targets = [[ids[: self.args.max_completion_length] for ids in own] for own in part.targets]
        return _timed(evaluate_corpus, self._stand_ins(part)) * len(corpus) / size

    def _weight_updates(self, steps: int, steps_per_epoch: int) -> float:
        """The seconds that all weight updates take, with the scaling of eq. 9 and the greedy baseline."""
        if not self.learning:
            return 0.0
        args, pool = self.args, self.corpus.referenced or list(range(len(self.corpus)))
        sampled = min(args.num_weight_samples, len(pool)) * bool(self.rollouts.rewards.uncalibrated)
        if learner := self.learning.reward.learner:
            length, *tables = args.schedule(steps_per_epoch, learner.samples_per_table)
            first, later = (min(size, len(pool)) * args.weight_updates_per_round for size in tables)
            sampled += first + later * (math.ceil(steps / length) - 1)
        experts = min(sampled, sum(map(len, self.corpus.targets)))
        sampled += len(self.corpus) * (args.advantage == "greedy_baseline")
        if not sampled:
            return 0.0
        indices = pool[: args.per_device_train_batch_size * args.num_generations]
        texts = [self.corpus.completion(index, self.rollouts.stand_in(index, 0)) for index in indices]
        scoring = _timed(self.rollouts.raw_components, texts, self.learning.subsampler.in_panel(indices))
        if learner:
            sampling = _timed(self.learning.score_policy, indices, dict.fromkeys(indices, 0), 0)
            sampling += _timed(self.learning.score_undescribed, 0, len(indices))
        else:
            sampling = scoring + _timed(self.rollouts.sample, indices, 1, "scaling", 0)
        return (sampled * sampling + experts * scoring) / len(indices) / args.world_size

    def _sizes(self) -> tuple[int, int]:
        """The bytes of the saved weights, and of the optimiser's state."""
        is_adapter = self.corpus.policy.adapter is not None
        weights = [each for each in self.trainer.model.parameters() if each.requires_grad or not is_adapter]
        state = [each for own in self.optimizer.state.values() for each in own.values() if torch.is_tensor(each)]
        return sum(each.nbytes for each in weights), sum(each.nbytes for each in state)


def _timed(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - start


def peak_bytes(device: torch.device) -> int:
    """The most memory that this process has held on `device` so far."""
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource  # which Windows lacks

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
