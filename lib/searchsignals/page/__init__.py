"""The result page: blended, dense and diverse, and the experiments that judge it."""

from searchsignals.page.intents import Intents
from searchsignals.page.model import PageModel
from searchsignals.settings.page import PageSettings

__all__ = ["Intents", "PageModel", "PageSettings"]
