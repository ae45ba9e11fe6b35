"""``python -m ofal_sklearn`` is the ``ofal`` command."""

from ofal_sklearn.cli.commands import ofal

if __name__ == "__main__":
    ofal(prog_name="ofal")
