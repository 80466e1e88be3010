"""The envelope around the fields: checksum, parity, mask and alphabet. Every format version keeps it."""

from collections.abc import Sequence
from hashlib import sha256

from reedsolo import ReedSolomonError, RSCodec

ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's base 32
UNREADABLE = "?"
GROUP_LENGTH = 4
GROUPS_PER_LINE = 6
LINE_LENGTH = GROUP_LENGTH * GROUPS_PER_LINE
PARITY_LENGTH = 4

_SYMBOL_BITS = 5
_DATA_LENGTH = LINE_LENGTH - PARITY_LENGTH
_CHECKSUM_BITS = 30
_PAYLOAD_BYTES = 22

# Unmasked, a Reed-Solomon line stays valid when shifted or put in the other line's place,
# and the code of a new device would be long runs of zeros, which are easy to miscount.
MASKS = ("K7Q2XD9MF4TB6WRH3ZC8NJ5G", "R3H8CW5NZ6JD2FYM9TA4VQ7E")
_MASKS = [[ALPHABET.index(character) for character in mask] for mask in MASKS]
_PARITY = RSCodec(nsym=PARITY_LENGTH, nsize=31, fcr=1, prim=0b100101, generator=2, c_exp=_SYMBOL_BITS)


def spell(payload: int) -> str:
    sealed = payload << _CHECKSUM_BITS | _checksum(payload)
    symbols = [sealed >> _SYMBOL_BITS * place & 31 for place in reversed(range(2 * _DATA_LENGTH))]
    halves = symbols[:_DATA_LENGTH], symbols[_DATA_LENGTH:]
    return join([_spell_line(line, _PARITY.encode(bytearray(half))) for line, half in enumerate(halves)])


def join(lines: Sequence[str]) -> str:
    return "-".join(group for line in lines for group in groups_of(line))


def groups_of(line: str) -> list[str]:
    return [line[start : start + GROUP_LENGTH] for start in range(0, len(line), GROUP_LENGTH)]


def nearest_valid_line(line: int, text: str) -> str | None:
    """What the parity makes of 24 characters. After too many mistakes it is often a valid but wrong line."""
    unreadable = [place for place, character in enumerate(text) if character == UNREADABLE]
    try:
        _, symbols, _ = _PARITY.decode(_unmask(line, text.replace(UNREADABLE, "0")), erase_pos=unreadable)
    except ReedSolomonError:
        return None
    return _spell_line(line, symbols)


def checked_payload(lines: Sequence[str]) -> int | None:
    """The fields of two valid lines, if the checksum agrees with them."""
    sealed = 0
    for line, text in enumerate(lines):
        for symbol in _unmask(line, text)[:_DATA_LENGTH]:
            sealed = sealed << _SYMBOL_BITS | symbol
    payload, checksum = divmod(sealed, 1 << _CHECKSUM_BITS)
    return payload if checksum == _checksum(payload) else None


def _checksum(payload: int) -> int:
    # Not a CRC: being linear, like the parity, it could share the parity's blind spots.
    digest = sha256(payload.to_bytes(_PAYLOAD_BYTES)).digest()
    return int.from_bytes(digest[:4]) >> 32 - _CHECKSUM_BITS


def _spell_line(line: int, symbols: Sequence[int]) -> str:
    return "".join([ALPHABET[symbol ^ mask] for symbol, mask in zip(symbols, _MASKS[line], strict=True)])


def _unmask(line: int, text: str) -> bytearray:
    return bytearray([ALPHABET.index(each) ^ mask for each, mask in zip(text, _MASKS[line], strict=True)])
