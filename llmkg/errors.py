"""The errors that llmkg raises on purpose. Each message names the cause and the remedy."""


class LlmkgError(Exception):
    """The root of every error below."""


class InputError(LlmkgError):
    """Bad usage or input. The command line exits with status 2."""


class GraphFileError(InputError):
    """A file cannot be read as a graph."""


class QuestionError(InputError):
    """One question cannot be taken. Others still can."""


class StoreError(LlmkgError):
    """A store is damaged, or was written by a later release."""


class ModelError(LlmkgError):
    """A model cannot be loaded or run."""


class DatabaseError(LlmkgError):
    """A database cannot be reached, refuses, or takes too long."""


class SlowQueryError(DatabaseError):
    """The database ended one query at its time limit. Others may still succeed."""


class InputWarning(UserWarning):
    """Input that cannot be right, and that was taken as it is."""


def check_minutes(minutes: float) -> None:
    if not (isinstance(minutes, int | float) and minutes > 0):
        raise InputError(f"--minutes is a number above 0, not {minutes!r}.")
