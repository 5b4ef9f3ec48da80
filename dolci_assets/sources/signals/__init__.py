"""Signals: unread columns and message fields that decide whether a row is usable.

`rules` selects rules by the words of a name, and `scanner` applies them at every nesting level.
"""
