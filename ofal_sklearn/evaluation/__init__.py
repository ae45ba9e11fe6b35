"""Comparisons, plots and the HTML pages."""
