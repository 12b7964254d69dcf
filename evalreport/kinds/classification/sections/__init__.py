"""The sections about classifiers, with the tallies that only they need."""
