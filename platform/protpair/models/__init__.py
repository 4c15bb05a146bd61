"""Models, their training objectives and their bundles."""
