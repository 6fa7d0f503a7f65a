"""Chooses which steps are analysed in full, and which are only taped unless they matter."""
