"""A target as a Claude Code skill: a folder with instructions for the chat and a script to run."""
