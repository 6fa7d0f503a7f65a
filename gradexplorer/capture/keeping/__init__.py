"""Fills the store: which tensors are copied, and which make way."""
