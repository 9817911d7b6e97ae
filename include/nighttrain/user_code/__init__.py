"""Finding, checking, hashing and running the user's own functions."""

from nighttrain.user_code.digest import code_digest, source_digest
from nighttrain.user_code.functions import (
    NamedFunctions,
    all_functions,
    data_functions,
    step_functions,
    training_functions,
)
from nighttrain.user_code.running import load, running_user_code
from nighttrain.user_code.signatures import check_signatures
from nighttrain.user_code.sources import is_installed, source_files

__all__ = [
    "NamedFunctions",
    "all_functions",
    "check_signatures",
    "code_digest",
    "data_functions",
    "is_installed",
    "load",
    "running_user_code",
    "source_digest",
    "source_files",
    "step_functions",
    "training_functions",
]
