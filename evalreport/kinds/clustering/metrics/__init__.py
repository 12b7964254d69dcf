"""The metrics of clusterers. They use the public API alone, as a plugin would."""
