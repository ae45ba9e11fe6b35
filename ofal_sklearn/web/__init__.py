"""The server behind ``ofal label``. Its page is in ``pages/templates/live``."""
