"""CUT and GMSD as plug-ins for mammostyle. pyproject.toml registers them."""
