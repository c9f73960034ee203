"""What no scanner could explain in a translation. docs/verdict.md gives the methods."""
