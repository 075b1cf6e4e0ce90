"""Getting completions: engines, the store that keeps them, and the scheduler."""
