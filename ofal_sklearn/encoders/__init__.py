"""Encodings: between the user's rows and the scaled float32 tensors that networks see."""
