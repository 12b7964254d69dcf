"""What `init` makes of a table whose target may be classes."""

from evalreport.kinds.classification.guess.targets import guesses

__all__ = ["guesses"]
