"""How time and memory grow, and what a heavy query does to others."""
