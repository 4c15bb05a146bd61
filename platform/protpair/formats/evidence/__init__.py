"""Reads evidence of self-interaction from interaction databases and from UniProt."""
