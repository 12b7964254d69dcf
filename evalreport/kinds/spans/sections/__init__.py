"""The pictures of a tagger's mistakes."""
