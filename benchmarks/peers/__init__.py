"""The peers, each behind the least glue that gives it a card. None checks who clicked, or stops a second click."""
