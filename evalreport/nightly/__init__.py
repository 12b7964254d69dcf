"""Unattended evaluation: gates, the history of runs, the published folder and job definitions."""

from evalreport.nightly.gates import judge
from evalreport.nightly.index import broken_gates
from evalreport.nightly.publishing import publish, record_failure, record_start, set_baseline
from evalreport.nightly.rebuilding import rebuild
from evalreport.nightly.schedule import job_definition
from evalreport.nightly.selection import check_gates

__all__ = [
    "broken_gates",
    "check_gates",
    "job_definition",
    "judge",
    "publish",
    "rebuild",
    "record_failure",
    "record_start",
    "set_baseline",
]
