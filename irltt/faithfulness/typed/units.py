"""The spellings of units and currencies, and the conversion between units.

pint converts. It does not decide what is a unit, because it takes "a", "point" and "at" for units, and because it is
so slow to start that it is loaded only when two different units of one dimension meet.
"""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

MONEY = "money"

_PREFIXES = {"µ": "micro", "m": "milli", "h": "hecto", "k": "kilo", "M": "mega", "G": "giga", "T": "tera"}
# In another case these mean something else: "8 gb" is bytes, "50 mbps" is bits, and a GPA is no pressure.
_ONLY_AS_WRITTEN = re.compile(r"[kMGT]b|[kMG]Bps|[mG]?Pa|mHz|MV")


def _prefixed(prefixes: str, name: str, spellings: str, *more_symbols: str) -> dict[str, str]:
    """Spell a unit with each SI prefix. The first of its `spellings` is its symbol, and the others are words."""
    symbol, *words = spellings.split(",")
    return {
        _PREFIXES[prefix] + name: ",".join(
            [sign + each for sign in ("µμ" if prefix == "µ" else prefix) for each in (symbol, *more_symbols)]
            + [_PREFIXES[prefix] + word for word in words]
        )
        for prefix in prefixes
    }


# By dimension and by pint's name, the spellings of each unit. A word may also end in an s, a space may be a hyphen,
# and "meter" and "liter" may end in -re. A spelling that stands under several units may mean any of them.
_SPELLINGS = {
    "length": {
        "nanometer": "nm,nanometer", "micrometer": "µm,μm,micron,micrometer", "millimeter": "mm,millimeter",
        "centimeter": "cm,cms,centimeter", "meter": "m,meter", "kilometer": "km,kms,kilometer",
        "inch": 'in,inch,inches,",″,”', "foot": "ft,foot,feet,′,'", "yard": "yd,yds,yard", "mile": "mi,mile",
    },
    "area": {
        "centimeter**2": "cm2,cm²,sq cm,square centimeter", "meter**2": "m2,m²,sqm,sq m,square meter",
        "kilometer**2": "km2,km²,sq km,square km,square kilometer", "inch**2": "sq in,square inch,square inches",
        "foot**2": "ft2,ft²,sqft,sq ft,square foot,square feet", "mile**2": "sq mi,square mile",
        "hectare": "ha,hectare", "acre": "acre",
    },
    "volume": {
        "milliliter": "ml,milliliter,cc,cm3,cm³,cubic centimeter", "centiliter": "cl,centiliter",
        "liter": "l,L,ltr,liter", "meter**3": "m3,m³,cubic meter", "foot**3": "cu ft,cubic foot,cubic feet",
        "inch**3": "cu in,cubic inch,cubic inches",
        "fluid_ounce": "fl oz,floz,fluid ounce,oz,ounce", "imperial_fluid_ounce": "fl oz,floz,fluid ounce",
        "pint": "pint", "imperial_pint": "pint", "quart": "qt,quart", "gallon": "gal,gallon",
        "imperial_gallon": "gal,gallon",
    },
    "mass": {
        "microgram": "µg,μg,mcg,microgram", "milligram": "mg,milligram", "gram": "g,gr,gram,gramme",
        "kilogram": "kg,kgs,kilo,kilogram,kilogramme", "metric_ton": "t,tonne,ton,metric ton", "short_ton": "ton",
        "ounce": "oz,ounce", "pound": "lb,lbs,pound",
    },
    "time": {
        "millisecond": "ms,millisecond", "second": "s,sec,secs,second", "minute": "min,mins,minute",
        "hour": "h,hr,hrs,hour", "day": "day", "week": "wk,wks,week", "month": "month", "year": "yr,yrs,year",
    },
    "speed": {
        "kilometer/hour": "km/h,kmh,kph,km per hour,kilometer per hour,kilometers per hour,kilometers an hour",
        "mile/hour": "mph,mile per hour,miles per hour,miles an hour", "meter/second": "m/s,meters per second",
        "kilometer/second": "km/s,km/sec,km per sec,km per second,kilometer per second,kilometers per second",
        "knot": "knot",
    },
    "temperature": {
        "degC": "°C,° C,ºC,℃,C,celsius,degrees C,degree celsius,degrees celsius,degrees centigrade,degree,°",
        "degF": "°F,° F,ºF,℉,F,fahrenheit,degrees F,degree fahrenheit,degrees fahrenheit,degree,°", "kelvin": "kelvin",
    },
    "power": {"watt": "W,w,watt", "horsepower": "hp,bhp,horsepower", **_prefixed("µmkMGT", "watt", "W,watt")},
    "energy": {
        "kilocalorie": "kcal,cal,calorie,kilocalorie", "watt_hour": "Wh,watt hour", "joule": "joule",
        **_prefixed("mkMG", "joule", "J,joule"), **_prefixed("mkMGT", "watt_hour", "Wh,watt hour"),
    },
    "voltage": {"volt": "V,v,volt", **_prefixed("µmkM", "volt", "V,volt")},
    "current": {"ampere": "A,amp,amps,ampere", **_prefixed("µmk", "ampere", "A,amp,ampere")},
    "resistance": {"ohm": "Ω,ohm,ohms", **_prefixed("mkM", "ohm", "Ω,ohm")},
    "torque": {"newton*meter": "Nm,newton meter", "foot*force_pound": "ft lb,ft lbs,lb ft,foot pound"},
    "light": {"lumen": "lm,lumen"},
    "loudness": {"decibel": "dB,dBA,decibel"},
    "resolution": {"megapixel": "MP,megapixel"},
    "rotation": {"rpm": "rpm,revolutions per minute"},
    "grammage": {"gram/meter**2": "gsm,g/m2,g/m²"},
    "charge": {"milliampere_hour": "mAh,milliamp hour,milliampere hour", "ampere_hour": "Ah,amp hour"},
    "frequency": {"hertz": "Hz,hertz", **_prefixed("mkMGT", "hertz", "Hz,hertz")},
    "pressure": {
        "bar": "bar", "millibar": "mbar,millibar", "psi": "psi", "inHg": "inHg", "mmHg": "mmHg", "pascal": "Pa,pascal",
        **_prefixed("mhkMG", "pascal", "Pa,pascal"),
    },
    "data": {
        "kilobyte": "kB,kilobyte", "megabyte": "MB,megabyte", "gigabyte": "GB,gigabyte", "terabyte": "TB,terabyte",
        "kibibyte": "KiB,kB,kilobyte", "mebibyte": "MiB,MB,megabyte", "gibibyte": "GiB,GB,gigabyte",
        "tebibyte": "TiB,TB,terabyte", **_prefixed("kMGT", "bit", "b,bit", "bit"),
    },
    "bandwidth": {
        **_prefixed("kMG", "bit/second", "bps,bits per second,bit per second", "b/s", "bit/s"),
        **_prefixed("kMG", "byte/second", "Bps,bytes per second,byte per second", "B/s"),
    },
    "share": {"percent": "%,percent,per cent,pct"},
    MONEY: {
        "GBP": "£,GBP,pound,pound sterling,pounds sterling,british pound,quid", "GBP/100": "p,pence",
        "EUR": "€,EUR,euro", "EUR/100": "cent", "USD": "$,US$,USD,dollar,US dollar,buck", "USD/100": "¢,cent",
        "CAD": "$,C$,CA$,CAD,dollar,canadian dollar", "AUD": "$,A$,AU$,AUD,dollar,australian dollar",
        "NZD": "$,NZ$,NZD,dollar", "SGD": "$,S$,SGD,dollar", "HKD": "$,HK$,HKD,dollar", "MXN": "$,MX$,MXN,peso",
        "BRL": "R$,BRL,reais", "JPY": "¥,JPY,yen", "CNY": "¥,CNY,RMB,yuan", "INR": "₹,INR,Rs,rupee", "KRW": "₩,KRW",
        "CHF": "CHF,franc,swiss franc", "SEK": "SEK,kr,krona,kronor", "NOK": "NOK,kr,krone,kroner",
        "DKK": "DKK,kr,krone,kroner", "PLN": "PLN,zł,zloty", "CZK": "CZK,Kč", "RUB": "₽,rouble,ruble",
        "TRY": "₺,lira", "ILS": "₪,ILS,shekel", "THB": "฿,THB,baht", "ZAR": "ZAR,rand", "AED": "AED,dirham",
    },
}  # fmt: skip


class Unit(NamedTuple):
    """A unit or a currency, and what it measures."""

    name: str  # pint's, or a currency's code
    dimension: str


Units = frozenset[Unit]


def _key(spelling: str) -> str:
    """Normalise a spelling. A single letter keeps its case, since 4G is no weight and 5M no length."""
    words = re.sub(r"[\s.-]+", " ", spelling if len(spelling) == 1 else spelling.lower()).strip()
    return re.sub(r"(met|lit)re", r"\1er", words)


def _forms(spelling: str) -> tuple[str, ...]:
    if _ONLY_AS_WRITTEN.fullmatch(spelling):
        return ()
    key = _key(spelling)
    return (key, key + "s") if re.search("[a-z]{4}$|^(?:day|ton)$", key) else (key,)


@cache
def _by_spelling(in_any_case: bool) -> dict[str, Units]:
    found: dict[str, Units] = {}
    for dimension, units in _SPELLINGS.items():
        for name, spellings in units.items():
            for spelling in spellings.split(","):
                for form in _forms(spelling) if in_any_case else (spelling,):
                    found[form] = found.get(form, frozenset()) | {Unit(name, dimension)}
    return found


def is_cased_symbol(spelling: str) -> bool:
    """Tell whether a spelling is a symbol whose capitals say which unit it is, as those of mW and Gb do."""
    return spelling != spelling.lower() and spelling in _by_spelling(False)


@lru_cache(maxsize=4096)
def units_of(spelling: str) -> Units:
    """Return the units that a spelling may mean, which are none if it is no unit."""
    if is_cased_symbol(spelling):
        return _by_spelling(False)[spelling]
    return _by_spelling(True).get(_key(spelling), frozenset())


@lru_cache(maxsize=4096)
def is_money(units: Units) -> bool:
    return any(unit.dimension == MONEY for unit in units)


def convert(number: float, unit: Unit, target: Unit) -> float | None:
    """Express a number in another unit. Between two dimensions or two currencies there is no answer."""
    if unit == target:
        return number
    if unit.dimension != target.dimension:
        return None
    if unit.dimension == MONEY:
        return number * (0.01 if "/" in unit.name else 100) if unit.name[:3] == target.name[:3] else None
    factor, offset = _conversion(unit.name, target.name)
    return number * factor + offset


@cache
def _conversion(name: str, target: str) -> tuple[float, float]:
    zero, one = (_registry().Quantity(number, name).m_as(target) for number in (0.0, 1.0))
    return one - zero, zero


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
