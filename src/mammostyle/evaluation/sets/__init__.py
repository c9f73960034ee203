"""Scoring a set of images against the target's, with no pairs between the two."""
