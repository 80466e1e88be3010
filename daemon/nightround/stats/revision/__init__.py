"""Bayesian revision of a model as outcomes arrive: BLR and MarBLR.

Feng, Gossmann, Sahiner and Pirracchio, JAMIA 29(5):841-852 (2022). See docs/methods/revision.md.
"""

from nightround.stats.revision.recursion import BLR, MARBLR, Jumps, Posterior, Recursion
from nightround.stats.revision.reviser import Reviser

__all__ = ["BLR", "MARBLR", "Jumps", "Posterior", "Recursion", "Reviser"]
