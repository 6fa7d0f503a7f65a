"""What if: runs a small step again with other numbers or a snipped edge, on copies."""
