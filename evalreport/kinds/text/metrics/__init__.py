"""The metrics of generated text."""
