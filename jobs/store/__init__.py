"""Postgres, the only truth."""
