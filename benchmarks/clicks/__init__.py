"""Benchmarks of the click models."""
