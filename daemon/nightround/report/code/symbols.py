"""The envelope around the fields: checksum, parity, mask and alphabet. Every format version keeps it."""

import re
from collections.abc import Sequence
from functools import cache, reduce
from hashlib import sha256
from operator import getitem, xor
from typing import NamedTuple

from reedsolo import ReedSolomonError, RSCodec

ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's base 32
UNREADABLE = "?"
GROUP_LENGTH = 4
GROUPS_PER_LINE = 6
LINE_LENGTH = GROUP_LENGTH * GROUPS_PER_LINE
PARITY_LENGTH = 4
MAIN_BITS = 170

_SYMBOL_BITS = 5
_PARITY_BITS = PARITY_LENGTH * _SYMBOL_BITS
_DATA_BITS = LINE_LENGTH * _SYMBOL_BITS - _PARITY_BITS
_LINE_BYTES = LINE_LENGTH * _SYMBOL_BITS // 8
_CHECKSUM_BITS = 30

# Unmasked, a Reed-Solomon line stays valid when shifted or put in another line's place, and the code of a
# new device would be long runs of zeros, which are easy to miscount. Line 2's mask says if line 3 follows.
MASKS = {
    2: ("K7Q2XD9MF4TB6WRH3ZC8NJ5G", "R3H8CW5NZ6JD2FYM9TA4VQ7E"),
    3: ("K7Q2XD9MF4TB6WRH3ZC8NJ5G", "D6WA3MX8GQ2KV5BZ7HN4YC9S", "Y4FP9BS2HE7XM3QC6VK8AT5R"),
}
_PARITY = RSCodec(nsym=PARITY_LENGTH, nsize=31, fcr=1, prim=0b100101, generator=2, c_exp=_SYMBOL_BITS)
_GROUP = re.compile(f".{{1,{GROUP_LENGTH}}}")
_AS_DIGITS = str.maketrans(ALPHABET + UNREADABLE, "0123456789abcdefghijklmnopqrstuv0")


class Payload(NamedTuple):
    main: int
    third_line: int | None = None


def spell(payload: Payload) -> str:
    lines = 2 if payload.third_line is None else 3
    bits = payload.main if payload.third_line is None else payload.main << _DATA_BITS | payload.third_line
    sealed = bits << _CHECKSUM_BITS | _checksum(bits, lines)
    data = [sealed >> _DATA_BITS * place & (1 << _DATA_BITS) - 1 for place in reversed(range(lines))]
    words = (each << _PARITY_BITS | _parity_error(each << _PARITY_BITS) for each in data)
    return join([_spell_line(mask, word) for mask, word in zip(MASKS[lines], words, strict=True)])


def join(lines: Sequence[str]) -> str:
    return "-".join(groups_of("".join(lines)))


def groups_of(line: str) -> list[str]:
    return _GROUP.findall(line)


def nearest_valid_line(mask: str, text: str) -> str | None:
    """What the parity makes of 24 characters. After too many mistakes it is often a valid but wrong line."""
    word = _unmask(mask, text)
    if UNREADABLE not in text:
        if not (error := _parity_error(word)):
            return text
        if mistake := _single_mistakes().get(error):
            return _spell_line(mask, word ^ mistake)
    unreadable = [place for place, character in enumerate(text) if character == UNREADABLE]
    try:
        _, symbols, _ = _PARITY.decode(_symbols(word), erase_pos=unreadable)
    except ReedSolomonError:
        return None
    return _spell_line(mask, _word(symbols))


def checked_payload(lines: Sequence[str]) -> Payload | None:
    """The fields, if every line is valid and the checksum agrees with them."""
    sealed = 0
    for mask, text in zip(MASKS[len(lines)], lines, strict=True):
        if _parity_error(word := _unmask(mask, text)):
            return None
        sealed = sealed << _DATA_BITS | word >> _PARITY_BITS
    bits, checksum = divmod(sealed, 1 << _CHECKSUM_BITS)
    if checksum != _checksum(bits, len(lines)):
        return None
    return Payload(bits) if len(lines) == 2 else Payload(*divmod(bits, 1 << _DATA_BITS))


def _checksum(bits: int, lines: int) -> int:
    # Not a CRC: being linear, like the parity, it could share the parity's blind spots.
    digest = sha256(bits.to_bytes((lines * _DATA_BITS - _CHECKSUM_BITS + 7) // 8)).digest()
    return int.from_bytes(digest[:4]) >> 32 - _CHECKSUM_BITS


def _parity_error(word: int) -> int:
    """The parity that a line's data call for, XOR the one that it has: 0 for a valid line."""
    return reduce(xor, map(getitem, _parity_tables(), word.to_bytes(_LINE_BYTES)))


@cache
def _parity_tables() -> list[list[int]]:
    """The parity is linear, so each byte's share can be looked up. That is far quicker than the codec."""
    tables = []
    for place in reversed(range(_LINE_BYTES)):
        table = [0]
        for word in (1 << 8 * place + bit for bit in range(8)):
            error = word ^ _word(_PARITY.encode(_symbols(word)[:-PARITY_LENGTH]))
            table += [each ^ error for each in table]
        tables.append(table)
    return tables


@cache
def _single_mistakes() -> dict[int, int]:
    mistakes = (symbol << _SYMBOL_BITS * place for place in range(LINE_LENGTH) for symbol in range(1, 32))
    return {_parity_error(mistake): mistake for mistake in mistakes}


def _symbols(word: int) -> bytearray:
    return bytearray([word >> _SYMBOL_BITS * place & 31 for place in reversed(range(LINE_LENGTH))])


def _word(symbols: Sequence[int]) -> int:
    return reduce(lambda word, symbol: word << _SYMBOL_BITS | symbol, symbols)


def _spell_line(mask: str, word: int) -> str:
    return "".join([ALPHABET[symbol] for symbol in _symbols(word ^ _mask_bits(mask))])


def _unmask(mask: str, text: str) -> int:
    return int(text.translate(_AS_DIGITS), 32) ^ _mask_bits(mask)


@cache
def _mask_bits(mask: str) -> int:
    return int(mask.translate(_AS_DIGITS), 32)
