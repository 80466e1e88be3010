"""A record that belongs to nobody, in the form in which an application would send it."""

import math

import numpy as np

from nightround.bundle import categories, known_answers, records, runtime
from nightround.bundle.load import Bundle
from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.stats.arrays import Array


def made_up_record(bundle: Bundle) -> tuple[dict[str, Array], dict[str, Array]]:
    """Inputs, and the certified model's raw outputs for them. A closed model's only have the right form."""
    manifest, spec = bundle.manifest, bundle.manifest.certified
    block = records.take(known_answers.question(bundle), slice(1))
    inputs = {name: rows[0] for name, rows in block.items()}
    for name, known in manifest.columns.categories.items():
        inputs[name] = categories.decode_records(block[name], known)[0].astype(str)
    if manifest.closed:
        return inputs, {out.name: _any_output(out, spec.outputs[out.name]) for out in manifest.outputs}
    model = runtime.open_session(bundle.read(spec.file))
    dtypes = {node.name: runtime.numpy_dtype(node.type) for node in model.get_inputs()}
    keys = {source.tensor: source.keys for source in spec.outputs.values()}
    returned = model.run(list(keys), runtime.feed(block, spec, dtypes))
    return inputs, {name: runtime.as_array(raw, keys[name]) for name, raw in zip(keys, returned, strict=True)}


def _any_output(spec: OutputSpec, source: OutputSource) -> Array:
    if source.decisions:
        return np.array(spec.task.part_names[0]) if spec.task.exclusive else np.zeros(spec.width, np.uint8)
    size = len(source.part) or spec.width + spec.background * math.prod(spec.mask_shape)
    return np.full(size, 1 / size, np.float32)
