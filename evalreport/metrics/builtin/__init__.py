"""The metrics that come with evalreport. They use the public API alone, as a plugin would."""
