"""What RL cannot use. A filter returns why a problem is unfit, or None, and keeps what it is unsure of."""
