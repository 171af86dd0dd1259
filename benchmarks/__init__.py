"""Measurements, through the real processes. docs/performance.md has the method and the figures."""
