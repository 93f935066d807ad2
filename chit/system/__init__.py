"""The one door to child processes, to git and to durable files."""
