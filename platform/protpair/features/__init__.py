"""Sequences as numbers."""
