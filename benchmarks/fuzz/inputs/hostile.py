"""Values at and past the edges of what parsers expect."""

from random import Random

INTEGERS = (0, 1, -1, 2, 127, 128, 255, 256, 65_535, 10**6, 2**31 - 1, 2**31, -(2**31), 2**32 - 1, 2**53 + 1)
INTEGERS += (2**63 - 1, 2**63, -(2**63), 2**64 - 1, 10**30, 10**400)
FLOATS = (0.0, -0.0, 0.5, -1.5, 1e-320, 5e-324, 3.4e38, 3.5e38, 1e19, 1.7e308, -1.7e308)
FLOATS += (float("inf"), float("-inf"), float("nan"))

NUMBERS = (
    *map(str, (*INTEGERS, *FLOATS)),
    *("1e999", "1e-999", "1e99999999999", "0x1F", "1_000", "+-1", "--1", "1e", "e1", ".", ",", "-.", "1.e5", "nan(1)"),
    *("1,234", "1.234", "1.234,5", "1 234,5", "1,2,3", "1,00,000", "(17)", "(-17)", "17-", "$5", "$", "12%", "1e5%"),
    *("%", "08123", "3+", "5 kg", "\u0661\u0662\u0663", "\uff11\uff12", "\u00b2", "\u00bd", "\u22125", "9" * 5000),
)
DATES = (
    *("2024-02-30", "0000-00-00", "0001-01-01", "1000-01-01", "1677-09-21", "2262-04-12", "2999-12-31", "9999-12-31"),
    *("01/02/2024", "13/13/13", "1.2.10", "31 Feb 2024", "March 1, 2024", "2024년 3월 1일", "20240301", "19000000"),
    *("2024-03-31 02:30", "2024-10-27 02:30", "2011-12-30 12:00", "2024-01-01T24:00:60", "2024-01-01 13:00 pm"),
    *("2024-01-01T00:00:00+99:99", "2024-01-01T00:00:00.123456789012Z", "45000", "1709251200", "9999999999999"),
    *("now", "today", "NaT"),
)
WORDS = (
    *("", " ", "NA", "null", "None", "true", "#DIV/0!", "Total", "image", "label", "boxes", "date", " id", "y", "Y"),
    *("\0", "a\0b", "\ufeff", "\u200b", "\u00a0", "\u2028", "\x85", "\x1b[2J", "\ufffd", "\ud800", "\U0010ffff", "ß"),
    *("İ", "\ufdfa", "e\u0301", '"', '""', "'", "\\", "a\nb", "\r", "\t", ";", "|", "[/b]", "{}", "{0}", "%s", "*"),
    *("a.png", "../a.png", "/", "..", "~nobody-at-all/x", "x" * 300 + ".png", "sep=;", 'sep="', "x" * 70_000),
)


def text(random: Random) -> str:
    chosen = random.choice(random.choice((NUMBERS, DATES, WORDS)))
    return chosen + text(random) if random.random() < 0.1 else chosen


def integer(random: Random, bits: int, signed: bool = True) -> int:
    """One that fits a field of that width."""
    offset = 2 ** (bits - 1) if signed else 0
    return (random.choice(INTEGERS) + offset) % 2**bits - offset


def value(random: Random) -> object:
    """Anything that JSON or YAML can hold."""
    match random.randrange(12):
        case 10:
            return [_pair(random) for _ in range(random.randint(1, 3))]
        case 11:
            size = random.choice((3, 3, *INTEGERS))
            return {"type": random.choice((0, 1)), "size": size, "indices": [value(random)], "values": [value(random)]}
        case 0:
            return random.choice((None, True, False, [], {}, [[]], [None], {"": None}))
        case 1:
            return [value(random) for _ in range(random.randint(1, 4))]
        case 2:
            return {text(random)[:200]: value(random)}
        case 3 | 4:
            return random.choice((*INTEGERS, *FLOATS))
    return text(random)


def _pair(random: Random) -> object:
    """An item of a key-value list, in one of the forms that are read by key."""
    key, inner = random.choice(("k", "K", value(random))), value(random)
    typed = {"int_value": inner, "string_value": random.choice((None, None, "a"))}
    return random.choice(({"key": key, "value": inner}, {"key": key, "value": typed}, {"key": key}, [key, inner]))


def nested(random: Random, opening: str, middle: str, closing: str) -> str:
    """Around the depths at which a limit or Python's stack gives out, and far beyond."""
    depth = random.choice((19, 30, 300, 490, 950, 2000, 50_000))
    return opening * depth + middle + closing * depth


def encoded(content: str) -> bytes:
    """UTF-8, but for half a surrogate pair, which becomes bytes that are none."""
    return content.encode(errors="surrogatepass")
