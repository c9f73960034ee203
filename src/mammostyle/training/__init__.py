"""Callbacks, loggers and hardware settings for Lightning."""
