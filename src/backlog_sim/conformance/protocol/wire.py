"""What both ends of the protocol need. It imports little, so that an adapter starts quickly."""

import base64
import json

VERSION = 1


def line_of(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def decode(text: object) -> bytes:
    if not isinstance(text, str):
        raise ValueError("expected base64 text")
    try:
        return base64.b64decode(text, validate=True)
    except ValueError as error:
        raise ValueError(f"this is not standard base64 with padding ({error})") from None
