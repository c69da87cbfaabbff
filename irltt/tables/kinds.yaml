# What a column is, judged by its name and its values. `kinds.py` reads this file.
#
# A pattern is a regular expression that must match a whole name. Names are compared as lower-case words without
# punctuation, so `*StartPrice`, `IMAGE1` and `Cost (EUR)` are "start price", "image 1" and "cost eur"; a name is
# also tried without its brackets. A rule with both `names` and `values` needs both, and most cells must match.

# No text should tell these, unless the user's own descriptions do. Each key ends the sentence "It holds ...".
bookkeeping:
  costs:
    - names:
        - (.* )?(costs?|cogs)( .*)?
        - (.* )?(wholesale|purchase|purchasing|buy|buying|supplier|vendor|trade|dealer|landed|internal) (.* )?prices?( .*)?
        - price (wholesale|purchase|trade|dealer)( .*)?|wholesale( .*)?|ek( preis)?|einkaufspreis|prix d achat
        - (.* )?(margin|markup|mark up|commission)( .*)?|((gross|net|unit) )?profit per .*
        - suppliers?( .*)?
  links or files:
    - values: (https?|ftp|s3|gs|file)://.*|www\.\S+\.\S+|data:\w+/.*|[a-z]:\\.*|(/[\w.~-]+){2,}/?|\S+@\S+\.[a-z]{2,}
    - values: '[^,;|]*\.(jpe?g|png|gif|webp|avif|svg|tiff?|heic|pdf|docx?|xlsx?|mp4|zip|html?)(\?\S*)?([,;|].*)?'
    - names:
        - (.* )?((pic)?urls?|uri|href|slug|permalink|filename|file name|filepath|file path)( .*)?
        - ((main|product|additional|other|variant|base|small|swatch|mobile) )?(images?|img|photos?|pictures?|thumbnails?|links?)( \d+| src| position| label| alt( text)?| link)?
  ids:
    - names:
        - (?!name id$)(.* )?(ids?|skus?|uuid|guid|gtin|ean|upc|isbn|asin|mpn|barcodes?)( \d+)?
        - (product|item|article|part|stock|order|serial|catalog|catalogue|reference|ref|hs|tariff) (code|number|no|nr|num)
        - unnamed \d+
    - values: '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{24,64}'
  stock:
    - names: ['(.* )?(stock|inventory|qty|on hand|backorders?|reorder)( .*)?|quantity( available| in stock)?|units (sold|available|left)']
      values: -?\d[\d.,]*|yes|no|y|n|true|false|low|(in|out|low).*stock|sold out|backorder\w*
  timestamps:
    - names:
        - (.* )?(timestamp|(created|updated|modified|edited|published|imported|exported|synced|added) (at|on|by|date|time))
        - (date|last) (created|updated?|modified|edited|added|synced?)|updated|modified|pub ?date
    - values: \d{4}-\d\d-\d\d[T ]\d\d:\d\d:(?!00)\d\d(\.\d+)?\s?(Z|UTC|[+-]\d\d:?\d\d)?
    - names: [created|added]
      values: .*\d:\d\d.*|20\d\d-\d\d-\d\d
  another description:
    - names:
        - (short|long|meta|seo|old|previous|original) (description|desc|title|keywords?)s?( .*)?
        - (description|desc|body|text|summary|name|title) (?!en\b)(?P<language>ar|bg|cs|da|de|el|es|et|fi|fr|he|hr|hu|it|ja|ko|lt|lv|nb|nl|no|pl|pt|ro|ru|sk|sl|sv|th|tr|uk|vi|zh|french|german|spanish|italian|dutch|swedish|danish|norwegian|finnish|polish|portuguese|russian|chinese|japanese)( .*)?
        - description \D.*|(de|es|fr|it|nl|pl|pt|sv|french|german|spanish|italian|dutch) (description|text)
        - (produkt|kurz)?beschreibung|descripci[oó]n|descrizione|descri[cç][aã]o|beschrijving|omschrijving|beskrivning|beskrivelse|opis|описание
  what is left of a review:
    - {names: [verdict], values: ready|review|kept}
    - {names: [support|coverage], values: '0\.\d+|[01](\.0+)?'}
    - {names: [repairs], values: (chose among|dropped|added a|told in) .*}
    - values: '[gt]-[0-9a-f]{6}-[0-9a-f]{6}|\{"irltt":.*'
  notes:
    - names: ['((internal|private|review|reviewers?|editors?|staff|admin|my|our|purchase) )?(notes?|comments?|remarks?|feedback|memo)|internal .*|to ?do|reviewer|reviewed( by)?']

# A file is a shop's export if it has one of `product_keys`, and three columns of bookkeeping or settings in all.
product_keys:
  - (.* )?(sku|gtin|ean( 13)?|upc|barcodes?)|url handle|custom ?label
# These columns are enough, as they belong to Shopify's export alone.
shop_marks:
  - option 1 value|variant price|body html
# A shop that has one of these takes its descriptions as HTML.
html_marks:
  - (url )?handle|attribute set code|url rewritten|visibility in catalog|action

# In a shop's export, these are for its software.
settings:
  - names:
      - (url )?handle|action|format|duration|custom ?label( \d+)?|reference|summary|parent( sku)?|position|groups
      - (option|attribute|variation) \d+ .*
      - status|enabled|active|published( .*)?|(is )?featured|visibility( .*)?|gift (card|message).*|product online|adult
      - (seo|google shopping|included|excluded|inventory|unit price|shipping|packed|package|delivery time|ads|adwords|meta) .*|shipping|author .*
      - (variant )?(taxable|requires shipping|fulfillment( service| .*)?|weight unit( for display)?|inventory .*)
      - (charge )?tax( .*)?|variant tax code|ecotax|continue selling.*|identifier exists|update delete|parent child|relationship.*
      - store view code|attribute set code|product websites|(has|required|custom) options|(configurable|bundle|downloadable|associated) .*
      - use config .*|(.* )?(qty|stock|backorders?)( .*)?|is decimal divided|(display product|product) options .*|page layout|custom (design|layout).*
      - (map|msrp) .*|new (from|to) date|(.* )?price (from|to|starts|ends)( date)?|discount .*|(.* )?(images?|thumbnail)( .*)?
      - (x sell|cross ?sells?|up ?sells?|related|substitution|grouped)( .*)?|sold individually|allow .*|download .*|button text
      - show .*|available (for order|online only)|text when .*|minimal quantity|(.* )?(creation|available|availability) date|delete existing .*
      - .* product metafields (mm google shopping|reviews|shopify (discovery|facts)) .*
  - names: ['(product )?type']
    values: simple|configurable|variable|variation|virtual|downloadable|bundle|grouped|external|simple, .*
  - names: ['(.* )?category']
    values: \d+

# In a shop's export, a text may use these but need not.
allowed:
  - tags|(.* )?type|(.* )?categor(y|ies)|collections?|family|condition|availability|age group|gender|new|(on )?sale
  - (variant )?compare at price.*|price international|(special|sale) price.*|expiration date|variant grams|weight value|currency( code)?

# What a variant's row adds to its product, where that has a row of its own. Options and packed attributes count too.
of_variants:
  - (regular )?price|colou?r|size|material

# Commas in these columns part the items of a list.
lists:
  - (.* )?(colou?rs?|materials?|sizes|tags|keywords|categories|features|ingredients|allergens|genres?|languages|platforms|flavou?rs|styles|finishes|options|amenities|skills|topics|values)
# And in these they do not, as in "Málaga, Spain" or "Hopper, Grace".
not_lists:
  - (.* )?(name|title|city|town|place|birthplace|location|address|region|area|origin|venue|headquarters|author|who|date|born|died|brand|vendor|maker|manufacturer|company|publisher|developer)
