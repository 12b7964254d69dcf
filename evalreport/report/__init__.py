"""The report page. Importing this package loads neither altair nor Jinja."""

from evalreport.report.charts import Chart
from evalreport.report.library import chart_library
from evalreport.report.page import render_page
from evalreport.report.section import Section, choose_sections
from evalreport.report.view import View

__all__ = ["Chart", "Section", "View", "chart_library", "choose_sections", "render_page"]
