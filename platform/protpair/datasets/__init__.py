"""Prepared data: how Ray Data makes it, and how it is read back."""
