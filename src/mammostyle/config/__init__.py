"""From a command line or a Python call to validated settings. Only this package knows Hydra."""
