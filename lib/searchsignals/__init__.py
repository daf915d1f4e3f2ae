"""Trends, relevance judgments and a ranked result page from search logs."""

__version__ = "0.1.0"
