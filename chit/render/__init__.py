"""Values to text: terminal, graphs and CI formats."""
