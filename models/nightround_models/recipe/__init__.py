"""The recipe: what the ML engineer tells `nightround build`."""

from nightround_models.recipe.keys import InputKeys, OutputKeys, Recipe, SourceKeys, VerifierKeys
from nightround_models.recipe.reader import read_recipe

__all__ = ["InputKeys", "OutputKeys", "Recipe", "SourceKeys", "VerifierKeys", "read_recipe"]
