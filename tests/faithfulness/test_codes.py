import pytest
from helpers import findings, table


def faults(cells, text):
    found = findings(table(**cells), text)
    return found["missing"], found["unsupported"]


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("country", "SE", "Sweden"),
        ("country", "SE", "SE"),
        ("countryCode", "jp", "Japan"),
        ("country_iso3", "NZL", "New Zealand"),
        ("country", "GB", "the UK"),
        ("country", "UK", "the United Kingdom"),
        ("country", "US", "the U.S."),
        ("country", "KR", "South Korea"),
        ("country", "RU", "Russia"),
        ("origin", "CI", "Cote d'Ivoire"),
    ],
)
def test_a_countrys_name_states_its_code(name, code, words):
    assert faults({name: code}, f"It is from {words}.") == ([], [])


@pytest.mark.parametrize(
    ("name", "code", "words", "unsupported"),
    [
        ("country", "CH", "China", ["China"]),
        ("country", "KP", "South Korea", ["South Korea"]),
        ("country", "NO", "no town", []),
        ("state", "DE", "Germany", ["Germany"]),
        ("origin", "CAN", "Canada", ["Canada"]),
    ],
)
def test_another_name_does_not(name, code, words, unsupported):
    assert faults({name: code}, f"It is from {words}.") == ([code], unsupported)


@pytest.mark.parametrize(
    ("name", "value", "right", "wrong"),
    [
        ("power", "7 mW", "7 milliwatts", "7 megawatts"),
        ("power", "7 MW", "7000 kW", "7 mW"),
        ("Power (mW)", "7", "0.007 W", "7 MW"),
        ("energy", "7 MWh", "7 megawatt-hours", "7 mWh"),
        ("signal", "7 mV", "7 millivolts", "7 MV"),
        ("strength", "7 MPa", "7 megapascals", "7 mPa"),
        ("resistance", "7 mΩ", "7 milliohms", "7 MΩ"),
        ("memory", "16 Gb", "16 gigabits", "16 GB"),
        ("Memory (Gb)", "16", "2 GB", "16 GB"),
        ("storageGb", "16", "16 gb", "16 Gb"),
        ("link", "50 Mbps", "50 megabits per second", "50 MB/s"),
        ("torque_nm", "60", "60 Nm", "60 kg"),
    ],
)
def test_a_units_case_says_which_it_is(name, value, right, wrong):
    assert faults({name: value}, f"It has {right}.") == ([], [])
    assert faults({name: value}, f"It has {wrong}.") == ([value], [wrong])


@pytest.mark.parametrize(
    ("name", "value", "words", "missing"),
    [("size", "32L", "32L", []), ("size", "32L", "32 litres", ["32L"]), ("capacity", "32L", "32 litres", [])],
)
def test_a_garments_size_is_no_volume(name, value, words, missing):
    assert faults({name: value}, f"It comes in {words}.") == (missing, [])


@pytest.mark.parametrize(
    ("name", "words", "unsupported"),
    [
        ("pressure", "990 hPa", []),
        ("grnd_level", "990 hPa", []),
        ("clock", "990 MHz", []),
        ("pressure", "990 GB", ["GB"]),
        ("cores", "990 GB", ["GB"]),
        ("price", "990 USD", ["USD"]),
    ],
)
def test_a_bare_number_may_get_a_unit_that_suits_its_column(name, words, unsupported):
    assert faults({name: 990}, f"It is {words}.") == ([], unsupported)


@pytest.mark.parametrize(
    ("name", "yes", "no"),
    [
        ("RestaurantsTakeOut", "offers take-out", "doesn't offer takeaway"),
        ("RestaurantsReservations", "takes reservations", "does not take reservations"),
        ("RestaurantsDelivery", "offers a delivery service", "has no delivery"),
        ("RestaurantsGoodForGroups", "is great for large groups", "is not good for groups"),
        ("GoodForKids", "is kid-friendly", "isn't suitable for kids"),
        ("BusinessAcceptsBitcoin", "accepts bitcoin", "does not accept bitcoin"),
        ("BusinessParking.garage", "has garage parking", "has no garage parking"),
        ("GoodForMeal.brunch", "is good for brunch", "does not serve brunch"),
        ("Ambience.romantic", "has a romantic atmosphere", "is not romantic"),
        ("offers_catering", "provides catering", "offers no catering"),
    ],
)
def test_a_directorys_flags_are_stated_and_contradicted(name, yes, no):
    for answer, right, wrong in ((True, yes, no), (False, no, yes)):
        assert faults({name: answer}, f"It {right}.") == ([], [])
        assert len(faults({name: answer}, f"It {wrong}.")[1]) == 1


@pytest.mark.parametrize(
    ("name", "value", "is_required"),
    [("points", value, False) for value in ("N/A", "#N/A", "NA", "NaN", "null", "-")]
    + [("country", "NA", True), ("name", "Nan", True), ("allergens", "none", True)],
)
def test_a_placeholder_need_not_be_mentioned(name, value, is_required):
    assert faults({name: value}, "It is here.")[0] == [value] * is_required
