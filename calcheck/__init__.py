"""Assess whether predicted risks can be trusted."""

from calcheck.errors import CalcheckError, CalcheckWarning

# Lazy, so that `calcheck --help` loads no numerical library.
lazy from calcheck.api.functions import (
    apply,
    assess,
    audit,
    export,
    load,
    monitor,
    recalibrate,
    samplesize,
    validate_internally,
)

__version__ = "0.1.0"
__all__ = [
    "CalcheckError",
    "CalcheckWarning",
    "apply",
    "assess",
    "audit",
    "export",
    "load",
    "monitor",
    "recalibrate",
    "samplesize",
    "validate_internally",
]
