"""Measures Scorch beside perf. Run it with ./dev bench."""
