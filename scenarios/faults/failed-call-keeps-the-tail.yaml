name: a tool call that raises leaves finished commands for the next one
rules: [T2, W6]
profile: core
window: {polls: 2, interval_ms: 20}
programs:
  build: [{sleep: 50}, {out: "built\n"}]
  missing: []
  ls: []
faults:
  - {at: spawn, program: missing}
actors:
  alice:
    - exec: build
    - sleep: 20
    - exec: missing
      expect: {error: E_TOOL_UNAVAILABLE}
    - exec: ls
      expect: {exit_code: 0, background: [{what: build, stdout: "built\n"}]}
