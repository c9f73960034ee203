"""The reader study: people pick the real image of two."""
