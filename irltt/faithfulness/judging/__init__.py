"""Judge what a text means, with an entailment model. Of all the checks, only these need torch."""
