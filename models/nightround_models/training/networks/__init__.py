"""The verifiers as PyTorch modules, and how they learn."""
