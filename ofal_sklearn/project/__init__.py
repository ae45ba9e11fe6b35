"""A labelling job on disk: the user's files, their answers and the learner, kept in step."""
