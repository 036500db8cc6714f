"""Reads what the user typed (flags, Options and model lists) into a spec. Nothing below sees that text again."""
