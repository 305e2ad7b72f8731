name: a bad argument and a command that cannot start have different codes
rules: [A4]
profile: core
programs:
  missing: []
faults:
  - {at: spawn}
actors:
  alice:
    - {run: missing, scope: "a//b", expect: {error: E_INVALID_ARGS}}
    - {run: missing, expect: {error: E_TOOL_UNAVAILABLE}}
