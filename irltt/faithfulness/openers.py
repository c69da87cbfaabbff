"""Tell whether the first word of an English sentence is a name. Its capital says nothing, so its neighbours must."""

import re

# After the first word, these show that it is the subject, or the start of a longer name.
_AFTER_A_SUBJECT = re.compile(r"['’]s\b|\s*[,(]|\s+(?:and|are|were|had|can|[a-z]+(?:s|ed))\b")
# Of those, these follow an adverb, an adjective or an imperative: a comma and a whole clause, or a verb's object.
# A plural such as that of "Lazy weekends" only looks like a verb.
# "Paris, the capital, is" has no clause after its comma, but an apposition.
_AFTER_AN_ORDINARY_WORD = re.compile(
    r"""
      \s*,\s*(?:it|its|this|these|that|they|there|he|she|we|you|your|our|if)\b
    | \s*,\s*(?:an?|the)\s(?![^,.]+,\s*(?:is|was|has|had|are|were|[a-z]+(?:s|ed)\s))
    | \s+(?:this|its|his|us|as|plus|towards|[a-z]+(?:ss|ous))\b
    | \s+(?:mornings|afternoons|evenings|nights|days|weekends|summers|winters|times|things)\b
    """,
    re.VERBOSE,
)
_NEXT_IN_A_LIST = re.compile(r"(?:,|,?\s+and)\s+([a-z]+)")
_VERB_OR_ADVERB_ENDING = re.compile(r"...(?:ed|ing|ly)$")
_ADJECTIVE_ENDING = re.compile(r"...(?:able|ible|ful|less|ous|proof|weight|wise|made)$")
_NOUN_ENDING = re.compile(r"...(?:[^r]ness|ment|[ts]ion|ility|ivity)s?$")
# The words with which the sentences of a description often start.
_ADVERBS_AND_VERBS = frozenset(
    """
    above across afterwards again alas alongside already altogether always among anyhow anyway apart around aside
    behind below beneath besides best better between beyond consequently earlier elsewhere even ever finally first
    fourth further furthermore hence indeed instead just last later let like likewise maybe nevertheless never next
    nonetheless nowadays often oh ok okay only otherwise outside overall overnight perhaps please plus rather regardless
    second several sometimes soon still sure thanks thereafter third together tomorrow tonight too underneath well why
    how worse yesterday sorry

    admire bake behold blend boil brew brighten capture carry charge chill clip connect cook curl cut dig dip drill
    drizzle enter gather greet grow hang hello introduce layer listen play plug pop power present protect pull roast
    roll savor savour settle share sink sit slice slip snuggle spread sprinkle start stir stream stretch tackle taste
    throw top toss tuck unbox unwind wake wrap zip
    add allow arrive boast book bring browse buy call celebrate check choose combine come consider contact contain
    create deliver discover dress elevate embrace enhance enjoy expect experience explore feel fill find fit fold get
    give go grab help hold hurry imagine include indulge keep learn look love make meet mix note offer order pack pair
    pick place pour provide put relax remember require run save say see serve set ship shop show sip stand stay step
    store suit take think transform treat try turn unleash unlock upgrade use visit wash watch wear weigh welcome wipe
    work
    """.split()
)
_ADJECTIVES = frozenset(
    """
    affordable beautiful big bold bright cheap chic classic clean clear compact cool cosy cozy crisp deep delicate easy
    efficient elegant excellent extra fast fine free fresh fun generous gentle good great handy heavy high ideal large
    light long low modern natural neat new nice perfect plain popular portable practical premium pure quick quiet ready
    reliable robust rugged rustic safe sharp simple sleek slim small smart smooth soft solid strong sturdy stylish
    subtle superb tall thick thin tiny tough unique versatile vibrant warm wide
    airy busy chewy chunky cold comfy creamy crispy crunchy dark fluffy fruity hearty hot juicy lazy little nutty rich
    roomy silky slow smoky snug spicy sunny sweet tangy tasty zesty
    """.split()
)
_NOUNS = frozenset(
    """
    assembly availability battery bonus buyer capacity care children color colour comfort construction cost customer
    delivery design detail dimension drink durability everyone everything fact families family feature food guest height
    highlight installation item length maintenance material measure nothing option owner parking people performance
    price product quality rating result review reviewer sale service shopper size something staff stock storage style
    truth user value visitor warranty weight width

    access adult age air area aroma autumn back base bathroom bed bedroom blade body bottle box breakfast button cable
    case cat cleanup coffee content control cord cotton cover cuff day depth diameter dinner display dog door
    drawer dust edge energy fabric finish flavor flavour flower foliage frame friend front fruit fuel garden gift glass
    grip growth hand handle heat home ingredient input interior kid kitchen leather leaves leg lid life load lunch metal
    model money morning music noise oil output paper pet plant plastic pocket postage pressure rain range rent return
    room scent seam seat setup shade shape shelf shelves side skin sleep sleeve snow soil sound space speed spill spring
    stain steel strap summer sun sunlight supplies supply support surface tax tea temperature texture time trade travel
    trip type voltage volume wall water wattage weather weekend wheel wind window winter wood wool
    """.split()
)
_ALSO_IN_NAMES = frozenset("big clear deep first free great high long low modern natural new second third".split())


def may_open_a_name(word: str, following: str) -> bool:
    """Tell whether a sentence's first word stands as a name would. `following` is the text after it."""
    if _VERB_OR_ADVERB_ENDING.search(word):
        return False
    return bool(_AFTER_A_SUBJECT.match(following) or following[1:2].isupper())


def is_ordinary(word: str, following: str) -> bool:
    """Tell whether a first word that stands as a name would is, on a closer look, an ordinary word."""
    word = word.lower()
    if word in _ALSO_IN_NAMES and following[1:2].isupper():  # New York is not York
        return False
    forms = {word, word.removesuffix("s")}
    if _is_adjective(word) or _NOUN_ENDING.search(word) or forms & _ADVERBS_AND_VERBS or forms & _NOUNS:
        return True
    listed = _NEXT_IN_A_LIST.match(following)  # "Airy and light"
    return bool(_AFTER_AN_ORDINARY_WORD.match(following) or (listed and _is_adjective(listed[1])))


def _is_adjective(word: str) -> bool:
    return word in _ADJECTIVES or bool(_ADJECTIVE_ENDING.search(word))
