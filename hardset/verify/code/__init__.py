"""Judging a program by its tests."""
