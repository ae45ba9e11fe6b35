"""A labelling job in one file. `Project` is built up in answers, model, intake and project."""
