"""Loopback stand-ins for Slack and for a model. Neither is the real thing, and the page says so."""
