"""Pass rates and the hard-focus curriculum."""
