"""calcheck's exceptions."""


class CalcheckError(ValueError):
    """The data, config or usage was refused. The message names the cause and the fix."""


class CalcheckWarning(UserWarning):
    """A result may mislead. The result's `notes` hold the same message."""
