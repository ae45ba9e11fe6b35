"""Tell what each cell of text is, for a whole table at once, and read numbers and times."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# The kinds of cell. POINT and COMMA show the decimal mark. MAYBE_ are cells such as 1.234, whose
# mark may as well group thousands; their value takes it as decimal. PADDED is 007.
EMPTY, NO_VALUE, NUMBER, PADDED, POINT, COMMA, MAYBE_POINT, MAYBE_COMMA = range(8)
DATE, TIME, WORD = range(8, 11)

YEAR_LAST = r"(\d{1,2})([./-])(\d{1,2})[./-](\d{4}|\d{2})"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
ANY_DATE = (
    rf"(?:\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}|{YEAR_LAST}"
    rf"|\d{{1,2}}[ -]{MONTH}[ -]\d{{2,4}}|{MONTH} \d{{1,2}},? \d{{4}})(?:[ T]\d.*)?"
)
_TIME = (
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-?)(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[AaPp][Mm])?"
)
_ISO_DURATION = r"-?P(?:\d+D)?T(?:[\d.]+[HMS])+"
# Among numbers and dates these mean "no value". In a column of text, "NA" is Namibia.
_NO_VALUE = (
    r"(?i:-+|\?|\.|n/?a|n\.a\.|-?nan|nat|null|none|missing|unknown|<na>|\\n"
    r"|#(?:n/a|div/0!|value!|ref!|num!|name\?|null!))"
)
_PLAIN = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity))"
_AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_UNIT = r"(?:R\$|US\$|\p{Sc}) ?|^(?:USD|EUR|GBP|CHF) | ?[\p{Sc}%]$"  # Sc: the signs of currencies
_DAY = np.timedelta64(1, "D")


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Whether each cell, as a whole, matches `pattern`."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def parse_cells(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each cell, and its value if it is a number or a time."""
    values, lengths = _to_float(cells), np.asarray(pc.binary_length(cells))
    is_plain, point = ~np.isnan(values), np.asarray(pc.find_substring(cells, "."))
    kinds = np.select([lengths == 0, ~is_plain, point >= 0], [EMPTY, WORD, POINT], NUMBER)
    kinds[(kinds == NUMBER) & np.asarray(pc.starts_with(cells, "0")) & (lengths > 1)] = PADDED
    maybe = np.flatnonzero((kinds == POINT) & (point == lengths - 4))
    kinds[maybe[matches(cells.take(maybe), _AMBIGUOUS)]] = MAYBE_POINT
    if len(rest := np.flatnonzero((kinds == WORD) & (lengths < 64))):
        distinct = cells.take(rest).dictionary_encode()
        at = np.asarray(distinct.indices)
        kinds[rest], values[rest] = (found[at] for found in _parse_rest(distinct.dictionary))
    return kinds.astype(np.int8), values


def days_of(moments: np.ndarray) -> np.ndarray:
    """Count days as spreadsheets do, so that a date that lost its format keeps its value."""
    return (moments.astype("datetime64[ms]") - np.datetime64("1899-12-30")) / _DAY


def split_off_clock(dates: pa.Array) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The different days, which of them each date has, and its time of day."""
    clock = r"[012]?\d:[0-5]\d(?::[0-5]\d(?:\.\d+)?)? ?(?:[AaPp][Mm])?"
    days, times = pc.extract_regex(dates, f"(?s)^(?P<day>.*?)(?:[ T](?P<time>{clock}))?$").flatten()
    days, times = days.dictionary_encode(), np.nan_to_num(parse_cells(times)[1])
    return (
        days.dictionary.tolist(),
        np.asarray(days.indices),
        (times * 864e8).round().astype("m8[us]"),
    )


def _parse_rest(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    text = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"^\((.*[.,\p{Sc}].*)\)$|^(.*\d)-$", r"-\1\2")
    scale = np.where(pc.ends_with(text, "%"), 100, 1)
    text = pc.replace_substring_regex(text, _UNIT, "")
    with_point, with_comma = _read_with(text, ".", ","), _read_with(text, ",", ".")
    no_point, no_comma = np.isnan(with_point), np.isnan(with_comma)
    # Where the two readings differ, the smaller is the one that takes the mark as decimal.
    is_comma = no_point | (np.abs(with_comma) < np.abs(with_point))
    values = np.where(is_comma, with_comma, with_point) / scale
    is_time, is_iso = matches(cells, _TIME), matches(cells, _ISO_DURATION)
    values[is_time] = _days(cells.filter(is_time))
    values[is_iso] = pd.to_timedelta(cells.filter(is_iso).tolist(), errors="coerce") / _DAY
    tests = {
        MAYBE_COMMA: matches(text, _AMBIGUOUS) & is_comma,
        MAYBE_POINT: matches(text, _AMBIGUOUS),
        NUMBER: ~no_point & ~no_comma,
        POINT: ~no_point,
        COMMA: ~no_comma,
        NO_VALUE: matches(cells, _NO_VALUE),
        DATE: matches(cells, ANY_DATE),
        TIME: is_time | is_iso,
    }
    return np.select(list(tests.values()), list(tests), WORD), values


def _read_with(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    group = f"[{thousands} '\N{RIGHT SINGLE QUOTATION MARK}]"
    is_grouped = matches(cells, rf"[+-]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:[{decimal}]\d*)?")
    cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, group, ""), cells)
    values = _to_float(pc.replace_substring(cells, decimal, "."))
    return np.where(pc.match_substring(cells, thousands), np.nan, values)


def _to_float(cells: pa.Array) -> np.ndarray:
    values, is_plain = np.full(len(cells), np.nan), matches(cells, _PLAIN)
    # Unlike pandas.to_numeric, Arrow's cast gives the nearest float to every decimal.
    values[is_plain] = pc.ascii_ltrim(cells.filter(is_plain), "+").cast(pa.float64())
    return values


def _days(times: pa.Array) -> np.ndarray:
    days, sign, *clock, half = pc.extract_regex(times, f"^{_TIME}$").flatten()
    days, hours, minutes, seconds = (np.nan_to_num(_to_float(part)) for part in (days, *clock))
    hours = np.where(matches(half, ""), hours, hours % 12 + 12 * matches(half, "[Pp]."))
    seconds = (3_600 * hours + 60 * minutes + seconds) * np.where(matches(sign, "-"), -1, 1)
    return (86_400 * days + seconds) / 86_400
