"""What no scanner could explain in a translation. docs/explanation/verdict.md gives the methods."""
