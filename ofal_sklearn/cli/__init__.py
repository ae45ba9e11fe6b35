"""The ``ofal`` command. Nothing heavy is imported until a command runs, so help comes at once."""
