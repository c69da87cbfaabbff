"""How often each library reads a small CSV file in its right encoding: `python benchmarks/decoding.py`."""

import csv
import io
import random
from collections.abc import Callable, Iterator

import chardet
import charset_normalizer
from faker import Faker
from tabulate import tabulate

from irltt.tables.io.files import detect_encoding

# What Windows saves in each language.
WESTERN = dict.fromkeys(["en_GB", "de_DE", "fr_FR", "es_ES", "pt_BR", "sv_SE"], "cp1252")
OTHERS = {
    **{"pl_PL": "cp1250", "cs_CZ": "cp1250", "ru_RU": "cp1251", "uk_UA": "cp1251", "el_GR": "cp1253"},
    **{"tr_TR": "cp1254", "he_IL": "cp1255", "ar_SA": "cp1256", "lt_LT": "cp1257", "th_TH": "cp874"},
    **{"zh_CN": "gbk", "zh_TW": "cp950", "ja_JP": "cp932", "ko_KR": "cp949"},
}
GROUPS = {"Western Windows": WESTERN, "other Windows": OTHERS, "UTF-8": dict.fromkeys(WESTERN | OTHERS, "utf-8")}
SIZES = (2, 20)
FILES_PER_LANGUAGE = 20
# An English file leaves ASCII only for signs.
SIGNS = ["£{}", "€{}", "{} °C", "{} m²", "{}½ in", "{}–99", "Ann’s {}", "Oak™ {}", "Café {}"]

DETECTORS: dict[str, Callable[[bytes], str | None]] = {
    "irltt": detect_encoding,
    "chardet": lambda data: chardet.detect(data)["encoding"],
    "charset-normalizer": lambda data: charset_normalizer.detect(data)["encoding"],
}


def files(locale: str, encoding: str, rows: int) -> Iterator[tuple[bytes, str]]:
    """Yield files of invented people that are not plain ASCII, each with the text that it holds."""
    fake, rng = Faker(locale), random.Random(0)
    fake.seed_instance(0)
    while True:
        sign = rng.choice(SIGNS) if locale == "en_GB" else "{}"
        cells = [[fake.name(), fake.company(), sign.format(rng.randint(1, 98))] for _ in range(rows)]
        csv.writer(file := io.StringIO(), lineterminator="\r\n").writerows([["name", "employer", "note"], *cells])
        if not (data := file.getvalue().encode(encoding, "ignore")).isascii():
            yield data, data.decode(encoding)


def measure(languages: dict[str, str], rows: int) -> list[int]:
    """Count the files, and those that each detector gives back letter for letter."""
    makers = [files(locale, encoding, rows) for locale, encoding in languages.items()]
    samples = [next(maker) for maker in makers for _ in range(FILES_PER_LANGUAGE)]
    right = [
        sum(data.decode(detect(data) or "ascii", "replace") == text for data, text in samples)
        for detect in DETECTORS.values()
    ]
    return [len(samples), *right]


if __name__ == "__main__":
    results = [[name, rows, *measure(languages, rows)] for name, languages in GROUPS.items() for rows in SIZES]
    print(tabulate(results, ["encodings", "rows", "files", *DETECTORS], tablefmt="github"))
