"""The files of this kind that `init` knows by their signature."""
