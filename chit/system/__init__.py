"""Processes, git and files. No other package starts a program."""
