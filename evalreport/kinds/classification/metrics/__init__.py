"""The metrics of classifiers. They use the public API alone, as a plugin would."""
