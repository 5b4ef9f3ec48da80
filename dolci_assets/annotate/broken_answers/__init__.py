"""Assistant turns that are no answer: truncated, echoed, without content, or an error message."""
