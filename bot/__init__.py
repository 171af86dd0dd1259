"""Slack: listeners, who is who, and delivering the outbox."""
