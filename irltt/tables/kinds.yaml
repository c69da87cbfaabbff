# What a column is, judged by its name and its values. `kinds.py` reads this file.
#
# A pattern is a regular expression that must match a whole name. Names are compared as lower-case words without
# punctuation, so `*StartPrice`, `IMAGE1` and `Cost (EUR)` are "start price", "image 1" and "cost eur"; a name is
# also tried without its brackets. A rule with both `names` and `values` needs both, and most cells must match.

# No text should tell these, unless the user's own descriptions do. Each key ends the sentence "It holds ...".
bookkeeping:
  costs:
    - names:
        - (?!(.* )?(running|heating|energy|maintenance|ticket|entry) cost|cost per (serving|night|person|month|year|use|wash))(.* )?(costs?|cogs)( .*)?|(unit|item)cost|costprice
        - (.* )?(wholesale|purchase|purchasing|buy(?! it now)|buying|supplier|vendor|trade|dealer|landed|internal) (.* )?prices?( .*)?
        - (.* )?(b 2 b|business|reseller|distributor|factory|fob|reserve|floor|lowest|min|minimum|accept|seller allowed) (.* )?price( .*)?
        - price (wholesale|purchase|trade|dealer|paid)( .*)?|wholesale( .*)?|ek( preis)?|einkaufspreis|prix d achat
        - (.* )?(margin|markup|mark up|commission)( .*)?|((gross|unit) )?profit( per .*| percent| [a-z]{3})?|gp( percent)?
        - suppliers?( .*)?
  secrets or personal details:
    - names:
        - (.* )?(passwords?|passcode|api key|ssn|social security|national insurance|iban|sort code|salary)( .*)?
        - (.* )?(ni|passport|bank account|credit card) (number|no)|(.* )?(lockbox|lock box|alarm|door|gate|access|pin) code
    - {names: ['(.* )?(phone|telephone|tel|mobile|fax)( number| no)?'], values: '[\d\s()+./-]{7,}'}
  links or files:
    - values: (https?|ftp|s3|gs|file)://.*|www\.\S+\.\S+|data:\w+/.*|[a-z]:\\.*|(/[\w.~-]+){2,}/?|\S+@\S+\.[a-z]{2,}
    - values: '[^,;|]*\.(jpe?g|png|gif|webp|avif|svg|tiff?|heic|pdf|docx?|xlsx?|mp4|zip|html?)(\?\S*)?([,;|].*)?'
    - names:
        - (.* )?((pic|image|img|photo)?urls?|uri|href|slug|permalink|filename|file name|filepath|file path)( .*)?|path|folder
    - values: (?!\d+ [a-z ]+$).*  # "32 colour plates" is a fact
      names:
        - ((main|product|additional|other|variant|base|small|swatch|mobile) )?(images?|img|photos?|pictures?|thumbnails?|links?)( \d+| src| position| label| alt( text)?| link)?
  ids:
    - names:
        - (?!(name|face|touch|caller) id$)(.* )?(ids?|skus?|uu?id|epid|guid|gtin|ean|upc|isbn|asin|mpn|barcodes?)( \d+)?
        - (variant )?(product|item|article|art|part|stock|order|serial|catalog|catalogue|reference|ref|hs|tariff|employee|customer|account|listing|mls) (code|number|no|nr|num)|ref|mls
        - unnamed \d+
    - values: '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{24,64}'
  stock:
    - names: ['(?!(paper|card) stock)(.* )?(stock|inventory|qty|on hand|backorders?|reorder)( .*)?|instock|stocklevel|quantity( available| in stock)?|units (sold|available|left)']
      values: -?\d[\d.,]*|yes|no|y|n|true|false|low|(in|out|low).*stock|sold out|backorder\w*
  timestamps:
    - names:
        - (.* )?(timestamp|(created|updated|modified|edited|published|imported|exported|synced|added) (at|on|date|time))
        - (.* )?(updated|modified|imported|exported|added|checked|approved) by|(last )?(creation|update|export|import|sync|restock) (date|time)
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
    - names: ['(?!(tasting|flavou?r|top|heart|middle|base|fragrance|scent|care|fit|siz(e|ing)) )(.* )?(notes?|comments?|remarks?|feedback|memo)( \d+)?|internal .*|to ?do|reviewer|reviewed( by)?']

# A file is a shop's export if it has one of `product_keys`, and three columns of bookkeeping or settings in all.
product_keys:
  - (.* )?(sku|gtin|ean( 13)?|upc|mpn|barcodes?)|url handle|custom ?label
# Beside a handle, one of these is enough. They also show that the handle is a product's key.
shop_marks:
  - (variant )?option (1|one) (name|value)|variant (price|sku)|body html
# A shop that has one of these takes its descriptions as HTML.
html_marks:
  - url handle|option 1 value|variant price|attribute set code|url rewritten|visibility in catalog|action

# In a shop's export, these are for its software.
settings:
  - names:
      - (url )?handle|action|custom ?label( \d+)?|reference|summary|parent( sku)?|position|groups
      - (option|attribute|variation) \d+ .*
      - status|enabled|active|published( .*)?|(is )?featured|visibility( .*)?|gift (card|message).*|product online|adult
      - (seo|google shopping|included|excluded|inventory|unit price|shipping|packed|package(?! size)|delivery time|ads|adwords|meta) .*|shipping|author (?!name).*
      - (variant )?(taxable|requires shipping|fulfillment( service| .*)?|weight unit( for display)?|inventory .*)
      - (charge )?tax( .*)?|variant tax code|ecotax|continue selling.*|identifier exists|update delete|parent child|relationship.*
      - store view code|attribute set code|product websites|(has|required|custom) options|(configurable|bundle|downloadable|associated) .*
      - use config .*|(.* )?(qty|stock|backorders?)( .*)?|is decimal divided|(display product|product) options .*|page layout|custom (design|layout).*
      - (map|msrp) .*|new (from|to) date|(.* )?price (from|to|starts|ends)( date)?|discount .*|(.* )?(images?|thumbnail)( .*)?
      - (x sell|cross ?sells?|up ?sells?|related|substitution|grouped)( .*)?|sold individually|allow .*|download .*|button text
      - show .*|available (for order|online only)|text when .*|minimal quantity|(.* )?(creation|available|availability) date|delete existing .*
      - .* profile name|dispatch time.*|pay ?pal .*|schedule time|best offer .*|returns? .* option|return policy label|pause|(.* )?handling time
      - generic keywords?.*|.*browse nodes?.*|product tax code|merchant shipping .*|variation theme|open date|add delete|hide from .*
      - uploadable files|text fields|virtual product|number of days|warehouse|(id name of )?shop( name)?|send me an email.*|accessories x y z
      - .* (?!en )[a-z]{2} (fr|de|es|it|nl|pt|br|pl|se|dk|jp|cn|ru)( [a-z]+)?|pack (groups|products|product models)
      - .* product metafields (mm google shopping|reviews|shopify (discovery|facts)) .*
  - {names: [format], values: 'fixed ?price|auction'}
  - {names: [duration], values: 'gtc|days_\d+|\d\d?'}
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
  - ((regular|start) )?price|colou?r|size|material

# Commas in these columns part the items of a list.
lists:
  - (.* )?(colou?rs?|materials?|sizes|tags|keywords|categories|features|ingredients|allergens|genres?|languages|platforms|flavou?rs|styles|finishes|options|amenities|skills|topics|values)
# And in these they do not, as in "Málaga, Spain" or "Hopper, Grace".
not_lists:
  - (.* )?(name|title|city|town|place|birthplace|location|address|region|area|origin|venue|headquarters|author|who|date|born|died|brand|vendor|maker|manufacturer|company|publisher|developer)
