"""Several commands in a row, on one cluster."""
