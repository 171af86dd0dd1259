"""Runs all of Sayso on one machine, for the demo, development and tests."""
