"""The ways in which a command ends, each with its exit status."""

import errno

OUT_OF_SPACE_REMEDY = "Free some space or quota, or move the run folder, and run the command again."


class CommandError(Exception):
    """An expected failure. Its message names the cause and the remedy; no traceback is shown."""

    exit_status = 1


class BadInput(CommandError):
    """The data, the settings or the way the command was started is at fault."""

    exit_status = 2


class Stopped(CommandError):
    """Work is left, and the same command will go on with it."""

    exit_status = 75


class WorkerExit(SystemExit):
    """Ends a worker rank. What follows a job, and its outcome, are for the master alone."""


def is_out_of_space(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: BaseException) -> str:
    if is_out_of_space(error):
        return f"The disk is full: {error}. {OUT_OF_SPACE_REMEDY}"
    return str(error) or type(error).__name__
