"""How a model was made. Scoring obeys the recipe in the model file, never the configuration."""

from typing import Literal

from msgspec import Struct

FEATURE_VERSION = 4
"""Raise this with any change, in `mail` or here, that gives ordinary mail other features."""
READABLE_FEATURE_VERSIONS = (3, FEATURE_VERSION)


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    classifier: Literal["weighted", "naive-bayes"]
    ignore_headers: tuple[str, ...]
    """Lower-case names, with shell-style wildcards."""
    ignore_subject_tags: tuple[str, ...]
    authserv_id: str
    """In lower case; empty if Authentication-Results do not count."""
    counting: Literal["presence", "multinomial"]
    smoothing: float
    prior: float | Literal["learnt"]
    combining: Literal["product", "strongest-word"]

    def subject(self, text: str) -> str:
        for tag in self.ignore_subject_tags:
            text = " ".join(text.replace(tag, " ").split())
        return text
