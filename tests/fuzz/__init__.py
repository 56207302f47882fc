"""Fuzzing: the targets' seeds, their long runs, and the replay of what those found."""
