"""What each command does: the stages, wired together. Nothing here prints or exits."""
