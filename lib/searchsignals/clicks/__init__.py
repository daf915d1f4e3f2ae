"""Click models: why results were clicked, apart from where they were shown."""

from searchsignals.clicks.model import ClickModel, apply, fit
from searchsignals.clicks.parameters import MODELS, Model, Parameters
from searchsignals.clicks.prediction import Estimates, examination, propensities

__all__ = [
    "MODELS",
    "ClickModel",
    "Estimates",
    "Model",
    "Parameters",
    "apply",
    "examination",
    "fit",
    "propensities",
]
