"""The reader study: readers pick the real image of two."""
