"""Adapters for other frameworks and hosts. Each only translates: `sayso.gate` does the rest."""
