# What counts as a mention of each value. The phrases are the common ones of the training split's references.
# A phrase that suits two values of a slot is listed under both, or it would count as unsupported for one of them.
familyFriendly:
  yes: [family friendly, kid friendly, kids friendly, child friendly, children friendly, family oriented,
    for families, for children, for kids, welcomes families, welcomes children, welcomes kids, allows families,
    allows children, allows kids, families are welcome, children are welcome, kids are welcome, family restaurant,
    family pub, family coffee shop, whole family, for the family, all ages]
  no: [not family friendly, not kid friendly, not kids friendly, not child friendly, not children friendly,
    not family oriented, non family friendly, non kid friendly, non kids friendly, non child friendly,
    non children friendly, non family oriented, not a family friendly, not a kid friendly, not a kids friendly,
    not a child friendly, not a children friendly, not a family oriented, isn't family friendly, isn't kid friendly,
    isn't kids friendly, isn't child friendly, isn't children friendly, isn't family oriented, aren't family friendly,
    aren't kid friendly, aren't kids friendly, aren't child friendly, aren't children friendly,
    aren't family oriented, not for families, not for children, not for kids, not suitable for families,
    not suitable for children, not suitable for kids, not recommended for families, not recommended for children,
    not recommended for kids, not good for families, not good for children, not good for kids, not allow families,
    not allow children, not allow kids, not welcome families, not welcome children, not welcome kids, no children,
    no kids, adult, adults]
area:
  city centre: [city center, centre of, center of, town centre]
  riverside: [river, waterfront]
food:
  English: [British]
priceRange:
  cheap: [inexpensive, affordable, low price, low prices, low priced, low cost]
  less than £20: [cheap, under £20, inexpensive, affordable, low price, low prices, low priced, low cost]
  moderate: [moderate price,
    mid price, mid prices, mid priced, mid cost, medium price, medium prices, medium priced, medium cost,
    average price, average prices, average priced, average cost, moderately priced, reasonably priced,
    reasonable prices, mid range]
  £20-25: [£20 to £25, £20 and £25, moderate price, mid price, mid prices, mid priced, mid cost, medium price,
    medium prices, medium priced, medium cost, average price, average prices, average priced, average cost,
    moderately priced, reasonably priced, reasonable prices, mid range]
  high: [high price, high prices, high priced, high cost, expensive, costly, pricey, highly priced, higher price]
  more than £30: [over £30, above £30, expensive, costly, pricey, highly priced, higher price, high price,
    high prices, high priced, high cost]
customer rating:
  1 out of 5: [1 star, 1 stars, rated 1, rating of 1, low rated, low rating, low ratings, low customer rating,
    poorly rated]
  low: [low rated, low rating, low ratings, low customer rating,
    1 star, 1 stars, rated 1, rating of 1, poorly rated]
  3 out of 5: [3 star, 3 stars, rated 3, rating of 3, average rated, average rating, average ratings,
    average customer rating]
  average: [average rated, average rating, average ratings, average customer rating,
    3 star, 3 stars, rated 3, rating of 3]
  5 out of 5: [5 star, 5 stars, rated 5, rating of 5, high rated, high rating, high ratings, high customer rating,
    highly rated]
  high: [high rated, high rating, high ratings, high customer rating,
    5 star, 5 stars, rated 5, rating of 5, highly rated]
