"""The Problem record, its schema, and the folders that stages write."""
