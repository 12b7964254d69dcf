"""Fitted estimators and saved models. Each turns rows into raw outputs, which a kind of task interprets."""
