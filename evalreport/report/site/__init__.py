"""The pages around a report: its history, the list of its runs, the list of reports, and badges."""

from evalreport.report.site.pages import Pages

__all__ = ["Pages"]
