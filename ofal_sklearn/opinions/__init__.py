"""Opinions: cheap classifiers of encoded rows, and their blend, weighed on held-out labels."""
