"""The JSON Schema of the protocol: `docs/protocol/schema.json`."""

from typing import Any

from pydantic import TypeAdapter

from backlog_sim.conformance.protocol.calls import KEYS
from backlog_sim.conformance.protocol.messages import SEAMS, ChunkLine, Count, Handle, Reply
from backlog_sim.conformance.protocol.reader import result_types
from backlog_sim.conformance.protocol.wire import VERSION

Schema = dict[str, Any]
_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}


def protocol_schema() -> Schema:
    forms: dict[str, Any] = {f"{op}_result": form for op, form in result_types().items()}
    forms |= {f"{seam}_seam": form for seam, form in SEAMS.items()}
    forms |= {"reply": Reply, "chunk": ChunkLine, "count": Count, "handle": Handle}
    found, shared = TypeAdapter.json_schemas(
        [(name, "validation", TypeAdapter(f)) for name, f in forms.items()]
    )
    named = {name: schema for (name, _), schema in found.items()}
    count, handle = named.pop("count"), named.pop("handle")
    seams = {schema["$ref"]: schema for schema in [named.pop(f"{seam}_seam") for seam in SEAMS]}
    sent = [named.pop("reply"), named.pop("chunk"), *seams.values()]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The backlog-sim adapter protocol, version {VERSION}",
        "description": "One line. A request's result is `OP_result`, and a seam's answer `SEAM_value`.",
        "anyOf": [{"$ref": "#/$defs/to_adapter"}, {"$ref": "#/$defs/from_adapter"}],
        "$defs": {
            "to_adapter": {"oneOf": _requests(count, handle)},
            "from_adapter": {"oneOf": sent},
            **named,
            **{f"{seam}_value": value for seam, value in _values(count).items()},
            **shared["$defs"],
        },
    }


def _object(required: Schema, optional: Schema | None = None) -> Schema:
    properties = required | (optional or {})
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _requests(count: Schema, handle: Schema) -> list[Schema]:
    def request(op: str, required: Schema, optional: Schema | None = None) -> Schema:
        return {"title": op, **_object({"id": count, "op": {"const": op}, **required}, optional)}

    budget = _object({"polls": count, "interval_ms": count})
    kinds = {"argv": {"type": "array", "items": _TEXT, "minItems": 1}, "handle": handle, "window": budget}
    calls = []
    for op, keys in KEYS.items():
        required = {key: kinds.get(key, _TEXT) for key in ("table", *keys) if key != "grace"}
        if "scope" in keys and "what" not in keys:
            required["scope"] = {"type": ["string", "null"]}
        calls.append(request(op, required, {"grace": budget} if "grace" in keys else None))
    table = {"table": _TEXT, "window": budget, "sink": _FLAG, "result_limit": count, "disk_limit": count}
    identity = _object({"pid": count, "number": count, "nonce": _TEXT})
    return [
        request("hello", {"protocol": {"const": VERSION}}),
        request("reset", {}),
        request("open", table, {"identity": identity, "scratch_root": _TEXT, "stall_sink": _FLAG}),
        *calls,
        request("resume_sink", {"ticket": count}),
        request("resume", {"value": {}}),
        request("resume", {"refused": {"const": True}}),
        request("resume", {"interrupted": {"const": True}}),
    ]


def _values(count: Schema) -> dict[str, Schema]:
    null = {"type": "null"}
    ended = _object({"exit_code": {"anyOf": [count, null]}, "survivors": _FLAG, "over_disk_limit": _FLAG})
    return dict.fromkeys(SEAMS, null) | {
        **dict.fromkeys(("scratch", "spawn", "keep"), _TEXT),
        "poll": {"anyOf": [null, ended]},
        "read": _object({"data": _TEXT, "size": count, "rewritten": _FLAG}),
        "pids": {"type": "array", "items": count},
    }
