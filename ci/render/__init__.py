"""Records as text, Markdown and HTML."""
