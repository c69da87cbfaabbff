"""`ChatWriter`: ask a chat model for texts, have them checked, and tell it what was wrong. Start at `as_done`."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from more_itertools import split_into

from irltt.faithfulness.checks import Check, Finding
from irltt.faithfulness.judging.facts import is_kind, name_slot, subject_of
from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.pitch import strange_fact_words
from irltt.faithfulness.matching import mentions
from irltt.faithfulness.padding import concision
from irltt.faithfulness.pruning import without_faults
from irltt.faithfulness.sentences import sentences_of
from irltt.generation.chat.brief import Brief, facts_in_lines
from irltt.generation.chat.replies import Chat, Request
from irltt.generation.contest import FIRST_BATCH, Contest, Referee, Rewards, passes_narrowly
from irltt.generation.drafting import Candidate
from irltt.generation.joining import joined
from irltt.generation.repairs import Work
from irltt.storage.resuming import digest
from irltt.tables.example import Example, Table

BUDGET = 4  # further candidates, unless the user says otherwise
_LEAST_STATED = 2 / 3  # of a table's values
_NEVER_INFERRED = ("care", "what it withstands or does", "parts and fit", "promises and endorsements")
_MOST_TURNS_FOR_NOTHING = 3  # in which a table got no usable reply


def stated_share(table: Table, text: str) -> float:
    """Give the share of the table's values that the text has, with those that it need not state."""
    found = [each for each in mentions(table, text) if not each.is_subject]
    return sum(bool(each.spans) for each in found) / max(1, len(found))


@dataclass
class Exchange(Contest):
    """The contest for one table, with the state of the talk about it."""

    number: int = 0
    known: str = ""  # the words that the model was given
    turns: int = 0
    failure: str = ""  # why the last reply that had no text had none
    revised: tuple[str, ...] = ()  # the texts that answered a correction
    completed: tuple[str, ...] = ()  # those that are an earlier one with a further sentence

    @property
    def was_cut_off(self) -> bool:
        return any(each.cut_off for each in self.entered.values())

    def is_thin(self, text: str) -> bool:
        """Where most columns are only allowed, a text could pass by saying next to nothing."""
        table = self.example.table
        return any("role" in slot for slot in table) and stated_share(table, text) < _LEAST_STATED

    def is_padded(self, text: str) -> bool:
        """Tell whether it says a value twice. The name may come again, and may hold a value."""
        table = self.example.table
        others = [slot | {"subject": ""} for slot in table if slot is not name_slot(table)]
        return bool(text) and concision(others, text.replace(subject_of(table), "It")) < 1

    def amended(self, check: Check) -> Check:
        """Add two faults that chat models have, and that the judge often passes.

        They infer a property, as "waterproof" from "hard shell", and they weld facts, as in "a pub and Italian pub".
        """
        text, known = check.text, f"{self.known} {facts_in_lines(self.example.table)}"
        for start, end in sentences_of(self.example.table, text) if check.verdict else ():
            sentence = text[start:end]
            if strange_fact_words(sentence, known, _NEVER_INFERRED) and sentence not in check.doubtful:
                check = check.with_finding(Finding("doubtful", None, None, sentence, start, end))
            elif self.is_padded(sentence) and "stutter" not in check.problems:
                check = check.with_finding(Finding("stutter", None, None, sentence, start, end))
        return check

    def is_sure(self, check: Check) -> bool:
        if check.verdict is None:
            return "cut_off" not in check.problems
        # Most faults that the judge misses are in texts that pass narrowly, so those must beat a second turn's.
        is_settled = self.turns > 1 and not self.waiting
        is_clear = is_settled or not (passes_narrowly(check) or self.is_padded(check.text))
        return is_clear and super().is_sure(check) and not self.is_thin(check.text)


@dataclass
class ChatWriter:
    """Gets each table a checked text. A table that needs another turn shares its batch with new ones.

    Attributes:
        candidates: How many texts a table gets in a turn.
        budget: About how many it may get after its first turn. Without a judge, only an unusable reply is replaced.
        room: The most tokens in a text, if they are not to follow from the table's size.
        at_once: How many requests a server gets side by side.
    """

    chat: Chat
    brief: Brief
    judge: Judge | None = None
    rewards: Rewards | None = None
    candidates: int = 1
    budget: int = BUDGET
    repairs: bool = True
    room: int | None = None
    at_once: int = 16

    def as_done(self, examples: Sequence[Example], first: int = FIRST_BATCH) -> Iterator[Work]:
        """Yield each table's work as soon as it is finished. The `first` batch is small, to show texts early."""
        referee, size = Referee(self.judge, self.rewards), first
        known = " ".join([self.brief.known_words(), *(self.judge.always_true if self.judge else ())])
        queue = deque(Exchange(example, number=number, known=known) for number, example in enumerate(examples))
        while batch := [queue.popleft() for _ in range(min(size, len(queue)))]:
            self._draft(batch)
            yield from map(self._work, [each for each in batch if each.is_won])  # nothing new came to beat its text
            batch = [each for each in batch if not each.is_won]
            yield from map(self._work, referee.check_until_won(batch, self.candidates))
            lost = [each for each in batch if not each.is_won]
            queue.extendleft(reversed([each for each in lost if not self._is_over(each)]))
            yield from self._finished([each for each in lost if self._is_over(each)], referee)
            size = max(1, self.chat.together // self.candidates)

    def _draft(self, batch: list[Exchange]) -> None:
        requests = [[self._request(each, number) for number in range(self.candidates)] for each in batch]
        replies = self.chat.answer([request for own in requests for request in own], self.at_once)
        for each, own in zip(batch, split_into(replies, map(len, requests)), strict=True):
            each.revised += (own[0].text,) * (self._to_correct(each) is not None)
            if self._left_out(each) and own[-1].text:
                each.completed += (whole := joined(each.example.table, [each.check.text, own[-1].text]),)
                own[-1] = own[-1]._replace(text=whole)
            each.enter(Candidate(reply.text, reply.cut_off) for reply in own if reply.text)
            each.failure = next((reply.failure for reply in own if reply.failure), each.failure)
            each.turns += 1

    def _request(self, exchange: Exchange, number: int) -> Request:
        """A later turn's first request is a correction, and its last asks only for what the best text leaves out.

        Any other starts afresh, since a model may cling to its mistake.
        """
        table, faulty = exchange.example.table, None if number else self._to_correct(exchange)
        if number == self.candidates - 1 and (part := self._left_out(exchange)):
            table = part
        seed = digest([facts_in_lines(table), len(exchange.example.rejected), exchange.turns, number])
        longest = max((len(text) for _, text in self.brief.examples), default=0)
        room = self.room or (48 + max(len(facts_in_lines(table)), longest) // 2) * (1 + exchange.was_cut_off)
        return Request(self.brief.conversation(table, faulty), int(seed[:7], 16), room)

    def _to_correct(self, exchange: Exchange) -> Check | None:
        check = exchange.best.check if exchange.best else None
        return check if self.repairs and check and (check.faults or check.verdict == "review") else None

    def _left_out(self, exchange: Exchange) -> Table | None:
        """Give the name, the kind and the missing facts of a text that has no other fault."""
        check = self._to_correct(exchange)
        if not check or self.candidates < 2 or {each.kind for each in check.faults} != {"missing"}:
            return None
        work = Work(exchange.example, exchange.number, check, spare=[Candidate(check.text)])
        parts = work.missing_parts()
        if not parts or work.lacks_name:
            return None
        # Without its kind, the model would guess one, and call a pub a restaurant.
        table, told = exchange.example.table, {(slot["slot"], slot["value"]) for slot in parts[0]}
        return [slot for slot in table if is_kind(slot) or (slot["slot"], slot["value"]) in told]

    def _is_over(self, exchange: Exchange) -> bool:
        if exchange.best is None or not self.judge:
            return exchange.turns >= _MOST_TURNS_FOR_NOTHING
        is_foreign = exchange.best.check and "language" in exchange.best.check.problems
        return bool(is_foreign) or (exchange.turns - 1) * self.candidates >= self.budget

    def _finished(self, exchanges: list[Exchange], referee: Referee) -> Iterator[Work]:
        """As a last resort a text loses its faulty sentences, if the others still state the facts."""
        drops: dict[int, tuple[str, list[str]]] = {}
        for each in exchanges:
            if each.best is None:
                each.enter([Candidate("")])
            elif self.repairs and self.judge and each.best.check:
                text, dropped = drops[each.number] = without_faults(each.example.table, each.best.check)
                each.enter([Candidate(text)] if text and dropped and not each.is_thin(text) else [])
        referee.check_next([each for each in exchanges if each.waiting])
        referee.close(exchanges)
        for each in exchanges:
            work, (text, dropped) = self._work(each), drops.get(each.number, ("", []))
            work.repairs += [f'dropped "{sentence}"' for sentence in dropped if work.check.text == text]
            yield work

    def _work(self, exchange: Exchange) -> Work:
        spare, check = list(exchange.entered.values()), exchange.check
        if not check.text:
            why = Finding("empty", value=exchange.failure or "every text had been rejected before")
            check = replace(check, findings=tuple(why if each.kind == "empty" else each for each in check.findings))
        work = Work(exchange.example, exchange.number, check, spare=spare, tries=exchange.tries)
        if check.text in exchange.completed:
            work.repairs.append("added a sentence for what was missing")
        elif check.text in exchange.revised and check.text:
            work.repairs.append("rewritten after a correction")
        elif check.text != spare[0].text:
            work.repairs.append(f"chose among {len(spare)} candidates")
        return work.finish()
