"""Search by meaning: the model, and each item's vector."""
