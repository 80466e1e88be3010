"""Runs the bundle's models on this hardware, on inputs that belong to nobody.

They run in another process, and onnxruntime is imported only there: on a processor that does not suit it,
even the import can crash.
"""

import multiprocessing
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from nightround.bundle.load import Bundle
from nightround.doctor.finding import Finding, Verdict

CHECK = "known answers"
MEND = "Its estimates cannot be trusted on this hardware. Tell the maker, and give them this screen."

Record = tuple[object, object]


def check_known_answers(bundle: Bundle) -> tuple[Finding, Record | None]:
    """If the models work, also a record for a test session."""
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as apart:
            problem, record = apart.submit(_try_models, bundle).result()
    except BrokenExecutor:
        problem, record = "Running the models crashes on this processor.", None
    if problem:
        return Finding(CHECK, Verdict.FAILED, problem, MEND), None
    count = len(bundle.manifest.models)
    return Finding(CHECK, Verdict.OK, f"All {count} models answer as they should."), record


def _try_models(bundle: Bundle) -> tuple[str | None, Record | None]:
    try:
        from nightround.bundle.known_answers import wrong_models
        from nightround.scoring.example import made_up_record

        if wrong := wrong_models(bundle):
            return f"Other answers than at the maker's: {', '.join(wrong)}.", None
        return None, made_up_record(bundle)
    except Exception as error:  # onnxruntime's errors have no narrower base
        return f"A model cannot run here ({type(error).__name__}).", None
