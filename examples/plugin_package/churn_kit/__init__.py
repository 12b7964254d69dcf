"""An example of a metric and a section for evalreport."""
