"""The metrics of a model's measures. They suit every kind of task."""
