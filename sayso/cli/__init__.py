"""The `sayso` command. Each command imports what it needs as it runs, which keeps `--help` quick."""
