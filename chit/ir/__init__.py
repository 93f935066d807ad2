"""The frozen form that both source formats lower to. No I/O."""
