"""Runs the bundle's models on this hardware, on inputs that belong to nobody."""

from nightround.bundle import known_answers, runtime
from nightround.bundle.load import Bundle
from nightround.doctor.finding import Finding, Verdict

CHECK = "known answers"
MEND = "Its estimates cannot be trusted on this hardware. Tell the maker, and give them this screen."


def check_known_answers(bundle: Bundle) -> Finding:
    try:
        wrong = known_answers.wrong_models(bundle)
    except Exception as error:  # onnxruntime's errors have no narrower base
        return Finding(CHECK, Verdict.FAILED, f"A model cannot run here ({type(error).__name__}).", MEND)
    if wrong:
        return Finding(CHECK, Verdict.FAILED, f"Other answers than at the maker's: {', '.join(wrong)}.", MEND)
    return Finding(
        CHECK, Verdict.OK, f"All {1 + len(bundle.manifest.verifiers)} models answer as they should."
    )


def example_record(bundle: Bundle) -> tuple[object, object]:
    """An input, and the certified model's raw outputs for it, as an application would have them."""
    spec = bundle.manifest.certified
    question = known_answers.question(bundle)
    model = runtime.open_session(bundle.read(spec.file))
    feed = {
        node.name: runtime.as_fed(
            question[spec.inputs[node.name]][:1], runtime.numpy_dtype(node.type), spec.shapes.get(node.name)
        )
        for node in model.get_inputs()
    }
    tensors = sorted({source.tensor for source in spec.outputs.values()})
    inputs = {name: rows[0] for name, rows in question.items()}
    return inputs, dict(zip(tensors, model.run(tensors, feed), strict=True))
