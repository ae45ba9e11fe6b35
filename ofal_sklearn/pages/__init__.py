"""The HTML pages: the report, and the front end for labelling."""
