"""Reads a dataset whole or as a stream, with its models' files joined to it."""
