"""The base of the immutable data that passes between the stages and is written to the run folder."""

import hashlib
import json
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

R = TypeVar("R", bound="Record")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)

    def but(self: R, **changes: Any) -> R:
        """A copy with some fields changed."""
        return self.model_copy(update=changes)


def short_hash(*parts: object) -> str:
    """A stable id for JSON-like values and records. Defaults are left out, so new fields keep old ids."""
    text = json.dumps(parts, sort_keys=True, default=lambda record: record.model_dump(exclude_defaults=True))
    return hashlib.sha256(text.encode()).hexdigest()[:12]
