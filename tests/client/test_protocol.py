import pickle
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from nightround_client import protocol
from nightround_client.protocol import DropReason, RemoteProtocolError

OPEN = protocol.encode_open("F")


def encode(inputs, outputs=0.5):
    return b"".join(protocol.encode_record(inputs, outputs))


def plain(values):
    return (
        {key: plain(value) for key, value in values.items()} if isinstance(values, dict) else values.tolist()
    )


def refusal(read, *arguments):
    with pytest.raises(RemoteProtocolError) as caught:
        read(*arguments)
    return caught.value.cause


def receive(*packets):
    receiver = protocol.Receiver()
    return [receiver.receive(packet) for packet in packets]


NUMBERS = (
    arrays.boolean_dtypes()
    | arrays.integer_dtypes(endianness="<")
    | arrays.unsigned_integer_dtypes(endianness="<")
    | arrays.floating_dtypes(endianness="<")
)


@given(arrays.arrays(NUMBERS, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0)))
def test_any_array_of_numbers_comes_back_the_same_and_aligned(array):
    [record] = protocol.decode_records(encode(array.T, {"odd": array}))
    np.testing.assert_array_equal(record.inputs, array.T, strict=True)
    np.testing.assert_array_equal(record.outputs["odd"], array, strict=True)
    assert record.outputs["odd"].flags.aligned


@pytest.mark.parametrize(
    ("given_as", "read_as"),
    [
        (0.25, 0.25),
        ([[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        ([np.array([[0.25, 0.75]])], [[[0.25, 0.75]]]),
        (np.arange(6.0)[::-2], [5, 3, 1]),
        (np.broadcast_to(np.float32(2), (3,)), [2, 2, 2]),
        (np.array([1, 258], ">i2"), [1, 258]),
        (np.array([1.5], np.longdouble), [1.5]),
        (np.array([1, 2.5], object), [1, 2.5]),
        ("sépsis", "sépsis"),
        ({0: 0.25, 1: 0.75}, {"0": 0.25, "1": 0.75}),
        ([{np.int64(0): 0.25, 1: 0.75}], {"0": 0.25, "1": 0.75}),
        ({"label": np.array(["ill"], object), "p": [{"ill": 1.0}]}, {"label": ["ill"], "p": {"ill": 1.0}}),
    ],
)
def test_outputs_as_applications_have_them(given_as, read_as):
    [record] = protocol.decode_records(encode(1, given_as))
    assert plain(record.outputs) == read_as


def test_none_among_numbers_is_a_missing_value():
    [as_list, as_dict] = protocol.decode_records(encode([1, None]) + encode({"age": 71, "temp": None}))
    np.testing.assert_array_equal(as_list.inputs, [1, np.nan])
    assert np.isnan(as_dict.inputs["temp"])


@pytest.mark.parametrize(
    "value", [None, {}, object(), [[1], [2, 3]], 1j, np.datetime64("2020"), {"n" * 256: 1}, np.ones((1,) * 9)]
)
def test_what_is_not_an_array_is_refused(value):
    with pytest.raises(protocol.LocalProtocolError, match=r"^not an array$"):
        encode(value)


def test_the_bytes_are_those_in_the_documentation():
    body = encode(np.float32([1, 2]), {"p": np.float32(0.5)})
    assert OPEN.hex(" ") == "4e 52 4e 44 01 01 00 01 46"
    assert (protocol.encode_end(len(body), dropped_earlier=3) + body).hex() == (
        "4e524e4401030000" "0300000000000000" "3800000000000000" "0100000001000000"
        "0000660104000000" "0200000000000000" "0000803f00000040"
        "0100660004000000" "7000000000000000" "0000003f00000000"
    )  # fmt: skip


@pytest.mark.parametrize(
    ("packets", "cause"),
    [
        ([b"GET / HTTP/1.1"], DropReason.GARBAGE),
        ([b"NRND\x03\x01\x00\x00"], DropReason.VERSION),
        ([OPEN + b"junk"], DropReason.GARBAGE),
        ([OPEN, OPEN], DropReason.GARBAGE),
        ([OPEN, b""], DropReason.UNFINISHED),
        ([protocol.encode_end(0)], DropReason.GARBAGE),
        ([protocol.encode_busy(), protocol.encode_end(0)], DropReason.GARBAGE),
        ([OPEN, protocol.encode_end(16) + bytes(8)], DropReason.GARBAGE),
        ([OPEN, protocol.encode_end(0, dropped_earlier=1 << 63)], DropReason.GARBAGE),
        ([OPEN, protocol.encode_end(1 << 20) + bytes(1 << 20)], DropReason.OVERSIZED),
    ],
)
def test_packets_out_of_order_or_shape_are_refused(packets, cause):
    assert refusal(receive, *packets) == cause


def test_an_empty_session_is_a_loss_that_still_brings_its_news():
    ended = receive(OPEN, protocol.encode_end(0, dropped_earlier=2))[-1]
    assert (ended.loss, ended.dropped_earlier) == (DropReason.EMPTY, 2)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", DropReason.EMPTY),
        (struct.pack("<II", 1 << 31, 1), DropReason.OVERSIZED),
        (encode({1: 0, "1": 0}), DropReason.GARBAGE),
        (encode({"": 0, "x": 0}), DropReason.GARBAGE),
        (encode(1.0).replace(b"f", b"O"), DropReason.GARBAGE),
        (encode("a").replace(b"a\0\0\0", b"\xff" * 4), DropReason.GARBAGE),
        (encode(np.ones((0, 7, 7, 7))).replace(b"\x07\0\0\0", b"\xff" * 4), DropReason.OVERSIZED),
    ],
)
def test_malformed_bodies_are_refused(body, cause):
    assert refusal(protocol.decode_records, body) == cause


def test_an_error_can_travel_from_the_worker():
    assert pickle.loads(pickle.dumps(RemoteProtocolError(DropReason.EMPTY))).cause == DropReason.EMPTY


def test_mutated_packets_are_read_or_refused_with_a_bare_cause():
    body = encode({"a": np.ones((2, 3), "f4"), "b": 1}, {"label": "ill", "p": {0: 0.5, 1: 0.5}}) * 2
    chance = random.Random(0)
    outcomes = set()
    for _ in range(10_000):
        packets = [bytearray(OPEN), bytearray(protocol.encode_end(len(body)) + body)]
        for packet in chance.choices(packets, weights=[1, 9], k=chance.randint(1, 4)):
            start, length = chance.randrange(len(packet) or 1), chance.choice([1, 1, 1, 4, 8])
            packet[start : start + length] = chance.choice([chance.randbytes(length), bytes(length), b""])
        try:
            ended = receive(*packets)[-1]
            for record in protocol.decode_records(getattr(ended, "body", b"")):
                plain(record.inputs), plain(record.outputs)
            outcomes.add("read")
        except RemoteProtocolError as error:
            outcomes.add(str(error))
    assert {"read", "garbage", "oversized"} <= outcomes <= {"read", *(cause.value for cause in DropReason)}


def test_the_packets_of_version_1_are_read_as_they_were_meant_and_are_still_what_is_sent():
    lines = (Path(__file__).parents[1] / "formats/1/sessions.hex").read_text().splitlines()
    connections = [[bytes.fromhex(packet) for packet in line.split()] for line in lines]
    hold, visit, test, lost = (receive(*packets)[-1] for packets in connections)
    assert hold == protocol.Held()
    assert [
        (each.group, each.test, each.dropped_earlier, each.loss, each.repeats) for each in (visit, test, lost)
    ] == [
        ("F", False, 3, None, 0),
        (None, True, 0, None, 0),
        ("M", False, 0, DropReason.OVERSIZED, 0),
    ]
    records = protocol.decode_records(visit.body + test.body)
    assert [(plain(record.inputs), plain(record.outputs)) for record in records] == [
        ([37.5, 80, 120], [0.25, 0.75]),
        ([39, 110, 90], [0.5, 0.5]),
        ({"signal": [[1, 2, 3], [4, 5, 6]], "age": 71}, {"label": "ill", "p": {"ill": 0.75, "well": 0.25}}),
    ]
    assert b"".join(encode(*record) for record in records) == visit.body + test.body
    assert connections[1] == [OPEN, protocol.encode_end(visit.size, 3) + visit.body]
