"""The verifiers as PyTorch modules, and how they learn. Nothing outside this folder imports torch early."""
