"""Problems in, and problems out: reading, cleaning, export and cards."""
