"""The tables of trends."""
