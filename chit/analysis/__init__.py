"""Facts about a Program, and the rules that read them. No I/O."""
