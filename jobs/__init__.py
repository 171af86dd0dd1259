"""Makes an agent durable: the loop, the jobs that drive it, and the store."""
