"""Encoders: one for each kind of input, from its rows to tensors, with its defaults."""
