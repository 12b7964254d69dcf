"""The metrics that suit every kind of task. They use the public API alone, as a plugin would."""
