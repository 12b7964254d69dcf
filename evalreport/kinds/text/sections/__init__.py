"""The pictures of generated text. It shares those that compare the scores of single answers with graded answers."""

from evalreport.kinds.grades.sections import changes, judge

__all__ = ["changes", "judge"]
