"""What the commands say: notes on standard error, and a mistake as one line."""

import io
import logging
import os
import sys
from typing import Any, TextIO

import click

log = logging.getLogger("ofal_sklearn")


class Console(click.Group):
    """A group whose commands show the library's log, and no traceback for a user's mistake."""

    def invoke(self, ctx: click.Context) -> Any:
        handler, level = logging.StreamHandler(sys.stderr), log.level
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as in "ofal predict | head", which click ends quietly
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            where = error.ctx.command_path if error.ctx else "ofal"
            raise click.UsageError(f"{error.format_message()} See {where} --help.") from error
        except (ValueError, OSError, ImportError) as error:
            if os.environ.get("OFAL_TRACEBACK"):
                raise
            raise click.ClickException(_one_line(error)) from error
        finally:
            log.removeHandler(handler)
            log.setLevel(level)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # the order of the job, not of the alphabet


def destination(out: str) -> str | TextIO:
    """The file name, or for ``-`` standard output, in UTF-8 whatever the locale."""
    if out != "-":
        return out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    return sys.stdout


def shows_progress() -> bool:
    """Whether someone is watching. Progress bars would only litter a log file."""
    return sys.stderr.isatty() and log.isEnabledFor(logging.INFO)


def _one_line(error: Exception) -> str:
    if not isinstance(error, OSError) or error.filename is None:
        return " ".join(str(error).splitlines())
    remedy = "Check the path."
    if not isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        remedy = "What was saved before is intact. Check the free space and the permissions, and "
        remedy += "run the command again."
    return f"{error.filename}: {error.strerror}. {remedy}"
