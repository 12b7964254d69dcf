"""What the formats that are written as text share."""
