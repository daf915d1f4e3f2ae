"""The tables of clicks."""
