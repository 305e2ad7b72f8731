"""The stages that a result passes through on its way to a model."""

from backlog.stages.options import Stages
from backlog.stages.redact import Redactor

__all__ = ["Redactor", "Stages"]
