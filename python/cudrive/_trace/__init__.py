"""Runs a program with tracing on, and turns its logs into reports and a timeline."""
