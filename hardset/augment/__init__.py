"""Rows made from other rows: harder rewrites and guided copies."""
