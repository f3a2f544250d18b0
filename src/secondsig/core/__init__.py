"""The six words and the review cycle. No I/O."""
