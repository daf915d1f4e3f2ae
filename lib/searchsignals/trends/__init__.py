"""Trend detection: forecasts of query counts, lists of trending queries, and their backtest."""
