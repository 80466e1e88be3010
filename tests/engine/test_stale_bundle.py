import numpy as np
import pytest

from nightround.bundle.load import STATISTICS, Bundle
from nightround.errors import NightroundError
from tests.support import bundles


@pytest.mark.parametrize("missing", ["scales.unfamiliar_above", "scales.novelty", "outcomes"])
def test_a_whole_bundle_that_lacks_a_field_asks_to_be_rebuilt(tmp_path, missing):
    bundle = bundles.build(tmp_path)
    with np.load(bundle.folder / STATISTICS) as arrays:
        kept = {name: array for name, array in arrays.items() if not name.startswith(missing)}
    np.savez(bundle.folder / STATISTICS, **kept)
    files = {name: (bundle.folder / name).read_bytes() for name in bundle.manifest.files}
    (bundle.folder / "manifest.json").write_text(bundle.manifest.sealed(files).model_dump_json())
    with pytest.raises(NightroundError, match=f"lacks `{missing}.*Rebuild it"):
        Bundle.load(bundle.folder)
