"""Real Postgres, Redis, web and worker processes around the sandbox, and short ways to drive them."""
