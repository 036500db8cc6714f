"""Turns what the user typed into an image, a wheel or an interpreter, with what it is expected to offer."""
