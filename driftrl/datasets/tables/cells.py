"""SQL that turns a cell of text into a float: NaN if it is missing, infinity if it is unreadable.

Every function takes and returns SQL. A user's text only enters a query as a parameter.
"""

MISSING = "'nan'::DOUBLE"
_UNREADABLE = "'inf'::DOUBLE"
_BLANKS = "'', 'na', 'n/a', '#n/a', '<na>', 'nan', 'nat', 'null', 'none'"
_SPACE = r"[\s\x{a0}\x{202f}]"


def tidy(cell: str) -> str:
    """The cell without the blanks and quotes around it."""
    return f"trim(coalesce({cell}, ''), ' \"\t\u00a0')"


def is_blank(cell: str) -> str:
    """Trimming is slow, so a cell that starts with a visible ASCII character is spared it."""
    trimmed = f"coalesce(trim({cell}) = '', true)"
    return f"CASE WHEN {cell} BETWEEN '!' AND '~' THEN false ELSE {trimmed} END"


def is_missing(cell: str) -> str:
    return f"lower({tidy(cell)}) IN ({_BLANKS})"


def plain_number(cell: str) -> str:
    """The quick reading, which knows only what Python's `float` does."""
    return f"coalesce(TRY_CAST({cell} AS DOUBLE), {_otherwise(cell)})"


def number(cell: str, decimal: str) -> str:
    """The reading under a decimal mark; the other mark, or a space, may group thousands."""
    point, group = {".": (r"\.", ","), ",": (",", r"\.")}[decimal]
    text = f"replace(lower({tidy(cell)}), '\u2212', '-')"
    whole = rf"\d*|[1-9]\d{{0,2}}(({group}|{_SPACE})\d{{3}})+"
    digits = f"replace(regexp_replace({text}, '{group}|{_SPACE}', '', 'g'), '{decimal}', '.')"
    return f"""coalesce(
        CASE WHEN regexp_full_match({text}, '[-+]?({whole})({point}\\d*)?(e[-+]?\\d+)?')
             THEN TRY_CAST({digits} AS DOUBLE)
             WHEN {text} = 'true' THEN 1 WHEN {text} = 'false' THEN 0 END,
        {_otherwise(cell)})"""


def iso_stamp(cell: str) -> str:
    """Microseconds, from an ISO stamp (UTC unless it has a zone) or from hours:minutes:seconds."""
    text = tidy(cell)
    return rf"""coalesce(
        CASE WHEN regexp_matches({text}, '^\d{{4}}[-/]\d')
             THEN epoch_us(TRY_CAST({text} AS TIMESTAMPTZ))
             WHEN regexp_full_match({text}, '\d+:\d\d:\d\d(\.\d+)?')
             THEN epoch_us(TRY_CAST({text} AS INTERVAL)) END,
        {_otherwise(cell)})"""


def formatted_stamp(cell: str, time_format: str) -> str:
    """Microseconds, by a strptime format."""
    return f"coalesce(epoch_us(try_strptime({tidy(cell)}, {time_format})), {_otherwise(cell)})"


def _otherwise(cell: str) -> str:
    return f"CASE WHEN {is_missing(cell)} THEN {MISSING} ELSE {_UNREADABLE} END"
