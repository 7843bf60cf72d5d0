"""A simulator: what it is given, and what it returns."""
