"""Compares the row estimates of Quadrat's methods, and of PostgreSQL, with the truth."""
