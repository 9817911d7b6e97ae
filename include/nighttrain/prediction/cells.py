"""Writing predictions into the cells of a CSV file."""

import re


def escape_formula(cell: object) -> object:
    """Put an apostrophe before text such as `=1+1`, which a spreadsheet would otherwise run as a formula."""
    formula = isinstance(cell, str) and re.match(r"[=@\t\r]|[+-].*[^\d.]", cell, re.DOTALL)
    return f"'{cell}" if formula else cell
