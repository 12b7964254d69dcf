"""What a classifier will score once its labels arrive."""

from evalreport.analyses.estimate.analysis import PerformanceEstimate

__all__ = ["PerformanceEstimate"]
