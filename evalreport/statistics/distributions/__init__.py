"""How the values of a column or of a model's output are distributed, and whether two such distributions differ."""
