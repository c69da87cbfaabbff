"""Let a small model write, and hand the rows that it fails to the chat model that taught it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from irltt.errors import InputError
from irltt.generation.generator import Generator, Result
from irltt.storage.resuming import Fingerprint, Journal, digest
from irltt.tables.example import Example

_STUDENTS_BUDGET = 4  # further candidates; after those, the teacher is the better bet


def row_key(example: Example) -> str:
    return digest([example.id, example.table, example.rejected])


class Relay:
    """Stands where a `Job` expects a generator. Both models have the same judge.

    Args:
        written: By their `row_key`, the results of the rows that the teacher has described already.
    """

    is_slow = True

    def __init__(self, student: Generator, teacher: Generator, written: Mapping[str, Result]) -> None:
        self.student, self.teacher, self.written = student, teacher, written
        self.judge = student.judge = teacher.judge
        self.columns, self.house_style = student.columns, teacher.house_style
        self.keep_replies: Callable[[Journal], None] = teacher.keep_replies

    def learn_from(self, described: Sequence[Example], learns_style: bool = True) -> None:
        """Both have learned what there is."""

    def fingerprint(self) -> Fingerprint:
        return self.student.fingerprint() | {"the writer": digest(self.teacher.fingerprint())}

    def parts(self, example: Example, settings: dict[str, Any]) -> None:
        """The teacher takes what is too long for the student."""

    def results(self, examples: Sequence[Example], **settings: Any) -> Iterator[tuple[int, Result]]:
        known = {at: self.written[key] for at, each in enumerate(examples) if (key := row_key(each)) in self.written}
        new = [at for at in range(len(examples)) if at not in known]
        short, failed = [at for at in new if self._fits(examples[at])], dict[int, Result]()
        own: dict[str, Any] = settings | {"budget": _STUDENTS_BUDGET, "repair": False}
        for number, result in self.student.results([examples[at] for at in short], **own):
            if result["verdict"] == "ready":
                yield short[number], result
            else:
                failed[short[number]] = result
        rest = [at for at in new if at in failed or at not in short]
        for number, result in self.teacher.results([examples[at] for at in rest], **settings):
            tried = [_by_the_writer(result), *filter(None, [failed.get(rest[number])])]
            yield rest[number], max(tried, key=lambda each: each["quality"])
        yield from ((at, _by_the_writer(result)) for at, result in known.items())

    def _fits(self, example: Example) -> bool:
        try:
            return self.student.parts(example, {}) is None
        except InputError:
            return False


def _by_the_writer(result: Result) -> Result:
    return result | {"repairs": ["by the writer", *result["repairs"]]}
