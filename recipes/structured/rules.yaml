# Rules for the fields of a citation, written from Cora's training split. The weights are the paper's guesses for each
# kind of rule: 100 for the first token, 10 for a cue, and 1 for the rest.
first_token: {match: '^\S+', field: author, weight: 100}

initial: {match: '[A-Z] \.', field: [author, editor], weight: 10}
year: {match: '(19|20)\d\d[a-z]?', field: date, weight: 10}
year_in_brackets: {match: '\( (19|20)\d\d[a-z]? \)', field: date, weight: 10}
month:
  match: 'Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sept?(ember)?|Oct(ober)?|(Nov|Dec)(ember)?'
  field: date
  weight: 10
page_word: {match: '(?i)(pp|pages?|pgs?)( \.)?( \d\S*)?', field: pages, weight: 10}
page_range: {match: '\d+-+\d+', field: pages, weight: 10}
volume_word: {match: '(?i)(vol|volume|no|number)( \.)? \d+', field: volume, weight: 10}
volume_and_issue: {match: '\d{1,3} \( \d{1,2} \)', field: volume, weight: 10}
volume_before_pages: {match: '(?P<this>\d{1,3}) [,:] \d+-+\d+', field: volume, weight: 10}
meeting_word: {match: '(?i)conference|conf|symposium|symp|workshop|annual|congress|meeting', field: booktitle, weight: 10}
proceedings: {match: '(In )?(Proceedings|Proc)', field: booktitle, weight: 10}
ordinal: {match: '\d+(st|nd|rd|th)', field: booktitle, weight: 10}
venue_word: {match: 'ACM|IEEE|International|National|SIG[A-Z]+|AAAI', field: [booktitle, journal], weight: 10}
opening_in: {match: '[.,"] (?P<this>In)', field: [booktitle, editor], weight: 10}
journal_word: {match: 'Journal|Transactions|Trans|Communications|Letters|Bulletin|Annals|Acta', field: journal, weight: 10}
before_volume: {match: '(?P<this>[A-Z]\w+)( [,.])* \d{1,3} (\( \d{1,2} \)|[,:] \d+-+\d+)', field: journal, weight: 10}
report_word: {match: '(?i)technical|tech|report|thesis|dissertation|phd|memo', field: tech, weight: 10}
institution_word:
  match: 'University|Univ|Department|Dept|Institute|School|Laboratory|Center|College'
  field: institution
  weight: 10
publisher_word: {match: 'Press|Morgan|Kaufmann|Springer\S*|Addison\S*|Wiley|Prentice\S*|Publishers', field: publisher, weight: 10}
editor_word: {match: '(?i)eds?|editors?', field: editor, weight: 10}
note_word: {match: '(?i)to appear|submitted|available|forthcoming|in press', field: note, weight: 10}
place:
  match: 'New York|San \w+|Washington|Berlin|London|Amsterdam|Boston|Japan|France|Germany|Italy|Canada|CA|MA|NY|NJ|PA|WA'
  field: location
  weight: 10
lower_case_word: {match: '(?!(and|for|the|pages|editors?|volume|thesis|report|appear) )[a-z][a-z-]{3,}', field: title, weight: 10}
quoted: {match: '" [^"]{10,} "', field: title, weight: 10}
after_the_year: {match: '\( (19|20)\d\d[a-z]? \) \. (?P<this>[A-Za-z]\S*)', field: title, weight: 10}

punctuation: {continues: '[.,;:)]'}
after_a_word: {continues: '(?<=[A-Za-z] )\w\S*'}
after_an_initial: {continues: '(?<= [A-Z] \. )[A-Z]'}

one_author_run: {contiguous: author}
one_title_run: {contiguous: title}
one_venue_run: {contiguous: [booktitle, journal, tech]}
one_date_run: {contiguous: date}
one_run_of_numbers: {contiguous: [volume, pages]}
one_run_of_the_rest: {contiguous: [editor, institution, location, publisher, note]}
one_venue: {at_most_one: [booktitle, journal, tech]}
has_title: {present: title}
has_source: {present: [booktitle, journal, tech, publisher, institution]}
title_before_venue: {order: [title, [booktitle, journal, tech]]}
title_before_the_rest: {order: [title, [editor, institution, publisher, location, note, volume, pages]]}
venue_before_details: {order: [[booktitle, journal, tech], [pages, volume, location]]}

longest_author: {longest: 30, field: author}
longest_title: {longest: 18, field: title}
longest_booktitle: {longest: 16, field: booktitle}
longest_journal: {longest: 11, field: journal}
longest_date: {longest: 4, field: date}
longest_numbers: {longest: 12, field: [volume, pages]}
longest_location: {longest: 8, field: location}
longest_publisher: {longest: 7, field: publisher}
