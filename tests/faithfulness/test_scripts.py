"""Scripts other than the Latin one: what must pass, beside its neighbour that must not."""

import random

import pytest
from helpers import findings, table

from irltt.faithfulness.claims import unsupported_claims
from irltt.faithfulness.matching import missing_values, strict_recall
from irltt.faithfulness.repeats import loops
from irltt.faithfulness.sentences import sentences_of


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        ("2003", "عام ٢٠٠٣", "عام ٢٠٠٤"),
        ("۲۰۰۳", "عام2003", "عام 203"),
        ("1250.5", "١٬٢٥٠٫٥", "١٢٥٠٥"),
        ("2003-04-09", "٢٠٠٣/٤/٩", "٢٠٠٣/٩/٤"),
        ("47", "४७ ๔๗ ４７", "๔๘"),
        ("الرياض", "سافر للرياض", "يحب الرياضة"),
        ("الرياض", "وبالرياض", "بالرباط"),
        ("خشب", "من الخشب", "من الخشبة"),
        ("بيروت", "لِبَيْرُوتَ", "لبيرو"),
        ("أبو ظبي", "بابو ظـــبي", "بأبو علي"),
        ("مهندس", "يعمل كمهندس", "يعمل كمهندسة"),
        ("ريم", "وريم", "كريم"),
        ("علي", "عَلِيّ", "على"),
        ("أحمر، أزرق", "أزرق وأحمر", "أزرق"),
        ("חיפה", "גר בְּחֵיפָה", "גר ביפו"),
        ("부산", "부산에서는", "부산대학교에"),
        ("박민", "박민은", "박민수는"),
        ("이지은", "이지은입니다", "이지수입니다"),
        ("사", "사와", "사과"),
        ("한국 은행", "한국 은행으로부터", "한국 은행나무"),
        ("Pixel", "Pixel은", "Pixels은"),
        ("1992-07-08", "1992년 7월 8일에", "1992년 7월 9일에"),
        ("3400000", "340만 명", "34만 명"),
        ("เชียงใหม่", "เขาอยู่ที่เชียงใหม่มานาน", "เขาอยู่ที่เชียงราย"),
        ("มา", "เขามาแล้ว", "เขาเมาแล้ว"),
        ("ป", "ปและ", "ปู่"),
        ("Pixel", "ซื้อPixelราคาถูก", "ซื้อPixelsราคาถูก"),
        ("30", "อายุ30ปี", "อายุ300ปี"),
        ("ວຽງຈັນ", "ລາວຢູ່ວຽງຈັນແລ້ວ", "ລາວຢູ່ປາກເຊ"),
        ("ភ្នំពេញ", "គាត់នៅភ្នំពេញហើយ", "គាត់នៅសៀមរាប"),
        ("ရန်ကုန်", "သူရန်ကုန်မှာနေသည်", "သူမန္တလေးမှာနေသည်"),
        ("தமிழ்", "இது தமிழ்", "இது தமிழா"),
        ("カメラ", "このｶﾒﾗは", "このガメラは"),
        ("1992-07-08", "于1992年7月8日", "于1992年8月7日"),
        ("1992-07-08", "一九九二年七月八日", "一九九二年七月十八日"),
        ("1992-07-08", "平成4年7月8日に", "令和4年7月8日に"),
        ("1992年7月8日", "on 8 July 1992", "in July 1992"),
        ("1992", "平成四年に", "平成五年に"),
        ("8 July", "七月八日", "七月九日"),
        ("-1200000", "负120万", "120万"),
        ("1992年", "于1992年出生", "于1993年出生"),
        ("1992", "一九九二年", "一九九三年"),
        ("42", "今年四十二岁", "今年四十三岁"),
        ("2", "有两个孩子", "有十二个孩子"),
        ("350000000", "3.5亿", "3.5万"),
        ("120000000", "1億2000万人", "1億200万人"),
        ("35万", "350,000", "35"),
        ("-8", "气温零下八度", "气温八度"),
        ("-8", "气温-8度", "气温8度"),
        ("5", "重5千克", "重5千元"),
        ("红、蓝", "有蓝和红", "有蓝"),
    ],
)
def test_a_value_is_found_as_its_script_writes_it_and_not_in_another_word(value, right, wrong):
    assert findings(table(x=value), right) == {"missing": [], "unsupported": [], "problems": []}
    assert missing_values(table(x=value), wrong) == [value]


@pytest.mark.parametrize(
    ("text", "unsupported"),
    [
        ("赵六今年四十三岁，有三个孩子。", ["四十三", "三"]),
        ("赵六生于1992年7月9日，有35万元。", ["1992年7月9日", "35万"]),
        ("赵六年轻，我们一起去四川，万一下雨，千万别急。", []),
        ("赵六十分高兴。", []),
    ],
)
def test_numerals_are_claims_but_the_same_characters_in_names_and_idioms_are_not(text, unsupported):
    slots = table(name="赵六", born="1992-07-08")
    assert unsupported_claims(slots, text) == unsupported
    assert "赵六" not in missing_values(slots, text)


def in_numerals(number, large, zero):
    """Write a number as Chinese does, with 零 for a gap, or as Japanese does, with nothing."""
    units = [(10**8, large), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十")]
    for size, unit in units:
        if number >= size:
            count, rest = divmod(number, size)
            head = "" if count == 1 and size < 10**4 and not zero else in_numerals(count, large, zero)
            return head + unit + zero * (0 < rest < size // 10) + in_numerals(rest, large, zero)
    return " 一二三四五六七八九"[number].strip()


def test_any_number_in_chinese_or_japanese_numerals_matches_its_figures_and_no_neighbour():
    rng = random.Random(0)
    for _ in range(500):
        number = int("".join(rng.choices("000123456789", k=rng.randint(1, 11)))) + 1
        text = f"共{in_numerals(number, *rng.choice([('亿', '零'), ('億', '')]))}人"
        assert findings(table(x=str(number)), text) == {"missing": [], "unsupported": [], "problems": []}, text
        assert missing_values(table(x=str(number + 1)), text), text


@pytest.mark.parametrize(
    ("text", "looping"),
    [
        ("他住在苏州。他是医生。他住在苏州。", True),
        ("他很好很好很好。", True),
        ("他在苏州苏州苏州。", True),
        ("他的的的的的书。", True),
        ("彼は医者です。彼は医者です。", True),
        ("これはとても軽くて、とても軽くて、とても軽くて便利", True),
        ("เขาทำงานที่โรงพยาบาล เขาทำงานที่โรงพยาบาล", True),
        ("هو طبيب ماهر؟ هو طبيب ماهر؟", True),
        ("他住在苏州，在苏州工作，也在苏州上学。我们研究研究，哈哈哈。", False),
        ("軽い素材を採用しています。丸い形を採用しています。青い色を採用しています。", False),
        ("เขาอยู่ที่นี่ เขาทำงานที่โรงพยาบาล", False),
        ("काका की कोकिला को", False),
    ],
)
def test_loops_are_seen_in_any_script(text, looping):
    assert loops(table(city="苏州"), text) == looping


def test_sentences_end_at_the_marks_of_any_script():
    assert [text[slice(*span)] for text in ["好。对吗？Yes... J. Doe did!"] for span in sentences_of([], text)] == [
        "好。",
        "对吗？",
        "Yes...",
        "J. Doe did!",
    ]


def test_strict_recall_needs_no_spaces_in_a_script_without_them():
    assert strict_recall(table(city="苏州", age="42", other="4"), "他在苏州住了42年") == 2 / 3
