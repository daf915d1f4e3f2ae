"""The tables of ranking."""
