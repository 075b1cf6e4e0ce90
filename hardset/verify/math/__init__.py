"""Grading a final answer against a gold one. docs/grading.md states the rules."""
