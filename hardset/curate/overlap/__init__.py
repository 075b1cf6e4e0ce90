"""Problems that are the same as others: duplicates within a set, and copies of a benchmark's."""
