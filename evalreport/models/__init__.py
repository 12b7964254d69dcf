"""Prediction columns, fitted estimators and saved models: each yields predictions."""

from evalreport.models.checks import check
from evalreport.models.feeding import feeds

__all__ = ["check", "feeds"]
