"""Live output for viewers. `backlog.live.monitor` shows it on a page, and needs the `monitor` extra."""

from backlog.live.frames import Result, Text
from backlog.live.sink import LiveSink, Viewer

__all__ = ["LiveSink", "Result", "Text", "Viewer"]
