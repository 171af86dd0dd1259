"""`sayso demo`: an example ops agent, the small system that it looks after, and a story."""
