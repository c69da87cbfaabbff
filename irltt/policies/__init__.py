"""One interface (encode, sample, score, decode) over seq2seq, causal and pointer models."""
