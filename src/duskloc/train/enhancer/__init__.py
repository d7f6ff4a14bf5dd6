"""The zero-reference Transformer enhancer, in torch: its networks, losses, training and export."""
