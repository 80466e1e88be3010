"""The certified model's error, estimated without labels."""

from nightround.estimator.error_model import INTERVAL_Z, ErrorModel
from nightround.estimator.features import FEATURES, Features

__all__ = ["FEATURES", "INTERVAL_Z", "ErrorModel", "Features"]
