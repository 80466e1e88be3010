"""Training across hospitals: compare eight algorithms at an unseen site, or use them as verifiers.

The protocol is that of Zhang et al., "An Empirical Framework for Domain Generalization in Clinical Settings"
(CHIL 2021). It runs in the office only, and needs the `generalize` extra.
"""

import os

# Must precede JAX's import. Each core gets a process: threads only slow such small networks down.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("PJRT_NPROC", "1")
