"""Seeded random input for the matcher's parsers, and its indexes against plain searches."""

import random
import re

from helpers import findings, table
from rapidfuzz.distance import LCSseq

from irltt.faithfulness.checks import find_faults
from irltt.faithfulness.claims import claims
from irltt.faithfulness.matching import mentions, outside, strict_recall
from irltt.faithfulness.padding import concision, placement
from irltt.faithfulness.search import VerbatimSearch
from irltt.faithfulness.terms import readings
from irltt.metrics.parent import parent_f
from irltt.prepare.filtering import entity_precision

PIECES = [
    *"0 1 5 12 30 007 2024 1,500 . , : - – / ( ) _ + & $ € ' k M bn pm T May Mar- minus million per month day".split(),
    *"Ab A US the é İ ß ſ ² ½ ① ٣ ٫ ال لل ب ـ ريم ה 은 서울 만 년 월 일 เ ม า ー ｶ ﾞ 。 、 （ ） ． ★".split(),
    *"〇 零 一 三 两 十 百 千 万 亿 兆 点 年 月 日 時 分 元 令和 负 下午 克".split(),
    *"cm kg in x ft hour min £ GBP % ° C p not n't free safe has_ is or yes no N ?".split(),
    *[" ", " ", " ", "\n", "\u00a0", "\u0301", "\u064e", "\u0e48", "\ufe0f", "\u200d"],
]


def noise(rng, most):
    return "".join(rng.choices(rng.sample(PIECES, rng.randint(2, 12)), k=rng.randint(1, most)))


def check_noise(rng):
    name, value, text = noise(rng, 4), noise(rng, 8).strip() or "x", noise(rng, 20)
    slots = [{"slot": name, "value": value, "row": 1}]
    for terms in readings(text):
        assert all(term.key and 0 <= term.start < term.end <= len(text) for term in terms), text
        assert [term.start for term in terms] == sorted(term.start for term in terms), text
    spans = [*(claim[:2] for claim in claims(slots, text)), *mentions(slots, text)[0].spans]
    assert all(0 <= start < end <= len(text) for start, end in spans), (value, text)
    scores = strict_recall(slots, text), concision(slots, text), placement(slots, text, [value])
    assert all(0 <= score <= 1 for score in scores)
    for own in (slots, [{"slot": name, "value": "yes", "row": 1}], [{"slot": "is safe", "value": "no", "row": 1}]):
        assert all(each.words is None or each.words for each in find_faults(own, text)), (own, text)
    found = findings(slots, value)
    assert (found["missing"], found["unsupported"]) == ([], []) or value == "A", value


def test_any_text_is_read_into_ordered_terms_and_any_value_describes_itself():
    rng = random.Random(0)
    for _ in range(1500):
        check_noise(rng)


def test_outside_agrees_with_comparing_every_pair():
    rng = random.Random(0)
    for _ in range(300):
        spans, others = ([tuple(sorted(rng.sample(range(8), 2))) for _ in range(4)] for _ in range(2))
        kept = [(a, b) for a, b in spans if not any(c <= a and b <= d and (c, d) != (a, b) for c, d in others)]
        assert outside(spans, others) == kept


def test_a_long_text_is_searched_as_a_short_one_is():
    rng = random.Random(0)
    words = [f"w{number}" for number in range(30)]
    text = " ".join(rng.choices(words, k=800))
    for _ in range(200):
        phrase = " ".join(rng.choices([*words, "w", "other"], k=rng.randint(1, 2)))
        assert list(VerbatimSearch(text).find(phrase)) == [
            found.span() for found in re.finditer(rf"\b{phrase}\b", text)
        ]


def test_many_aliases_are_found_as_a_few_are():
    phrases = [f"shade {number}" for number in range(100)]
    slots = [{"slot": "x", "value": "oak", "row": 1, "aliases": [*phrases[:50], "★"], "contrary": phrases[50:]}]
    assert findings(slots, "in shade 7") == findings(slots, "a ★") == findings(table(x="oak"), "oak")
    assert findings(slots, "in shade 70") == {"missing": ["oak"], "unsupported": ["shade 70", "70"], "problems": []}


def test_entity_precision_agrees_with_comparing_every_pair():
    rng = random.Random(0)
    for _ in range(300):
        values, entities = (["".join(rng.choices("abc", k=rng.randint(1, 5))) for _ in range(3)] for _ in range(2))
        found = [any(entity in value or value in entity for value in values) for entity in entities]
        assert entity_precision(table(x=values), entities) == sum(found) / 3


def test_parents_table_recall_is_that_of_the_longest_common_subsequence():
    rng = random.Random(0)
    for _ in range(300):
        text, entry = rng.choices("abcde", k=8), rng.choices("abcdef", k=4)
        recall = LCSseq.similarity(entry, text) / 4 or 1e-5
        assert parent_f(text, text, [entry], table_weight=1) == 2 * recall / (1 + recall)
