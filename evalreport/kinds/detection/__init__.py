"""Object detection: labelled boxes in images."""
