"""A compiler and interpreter for multi-model agent workflows."""
