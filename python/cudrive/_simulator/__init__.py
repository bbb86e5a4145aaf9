"""Python's side of the simulator: its cards, and what its checks find."""
