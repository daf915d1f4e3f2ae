"""The tables of page."""
