"""Patients of the made-up ward as records, and a verifier that misbehaves on certain ones."""

import numpy as np
from onnx import compose, parser

from tests.support import bundles

NAN_AT_PULSE = 12345
LOOPS_AT_PULSE = 54321  # as many times as the patient's age

TRAP = f"""
<ir_version: 8, opset_import: ["": 17]>
trap (float[N, 4] raw) => (float[N, 4] x) {{
    one = Constant<value = int64 {{1}}>()
    three = Constant<value = int64 {{3}}>()
    nothing = Constant<value = float {{0}}>()
    nan_at = Constant<value = float {{{NAN_AT_PULSE}}}>()
    loops_at = Constant<value = float {{{LOOPS_AT_PULSE}}}>()
    pulse = Gather<axis = 1>(raw, one)
    age = Gather<axis = 1>(raw, three)
    loops = Equal(pulse, loops_at)
    wanted = Where(loops, age, nothing)
    most = ReduceMax<keepdims = 0>(wanted)
    turns = Cast<to = 7>(most)
    yes = Constant<value = bool {{1}}>()
    delay = Loop(turns, yes, nothing) <body = turn (int64 i, bool go, float was) => (bool on, float is) {{
        on = Identity(go)
        is = Neg(was)
    }}>
    poisoned = Equal(raw, nan_at)
    nan = Div(delay, delay)
    x = Where(poisoned, nan, raw)
}}
"""


def verifier():
    model = bundles.logistic_model(bundles.WEIGHTS * 1.1)
    return compose.merge_models(parser.parse_model(TRAP), model, [("x", "x")])


def records(count, seed=0, change=lambda x: x):
    """Inputs, and the certified model's outputs for them."""
    x = change(bundles.patients(count, seed)[0])
    return x, bundles.certified_output(x)


def faulty_records(count, seed=0):
    return records(count, seed, bundles.in_fahrenheit)


def slow_record(turns):
    """A million turns take about a second."""
    return records(1, change=lambda x: np.float32([[37, LOOPS_AT_PULSE, 120, turns]]))
