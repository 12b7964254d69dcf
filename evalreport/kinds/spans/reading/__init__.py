"""From lists of tags, character offsets and CoNLL files to spans."""
