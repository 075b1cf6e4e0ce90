"""Advantages, the TRL trainer, and training phase by phase."""
