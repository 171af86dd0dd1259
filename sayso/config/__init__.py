"""`sayso.yml`: agents, tools and rules without Python."""
