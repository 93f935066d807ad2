"""What users call. Each surface parses, calls and shows."""
