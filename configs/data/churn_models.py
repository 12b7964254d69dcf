"""The two made-up churn models as functions, so that a review can call them on shuffled features."""

import numpy as np


def _log_odds(rows):
    plain = -2.6 + 0.55 * rows["support_calls"] + 0.7 * (rows["plan"] == "basic") - 0.015 * (rows["age"] - 45)
    return np.asarray(plain + rows["idleness"])


def production(rows):
    return 1 / (1 + np.exp(-0.85 * _log_odds(rows)))


def challenger(rows):
    return 1 / (1 + np.exp(-_log_odds(rows) - np.asarray(rows["discontent"])))
