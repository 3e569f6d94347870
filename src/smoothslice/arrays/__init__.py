"""The door: validation, dtypes, randomness, and the bridges to NumPy, PyTorch and JAX."""
