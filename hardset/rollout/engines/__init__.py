"""The three ways to sample from a model."""
