"""Searches and studies: many training runs, on Ray Tune."""
