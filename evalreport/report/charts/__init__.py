"""Charts: how they are described, coloured and shipped."""
