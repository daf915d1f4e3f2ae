"""Benchmarks of the ranker."""
