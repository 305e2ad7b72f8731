name: output that cannot be read is reported as lost, and the other stream survives
rules: [S6]
window: {polls: 1, interval_ms: 20}
cases:
  - {stream: out, stdout: "", stderr: "warning\n"}
  - {stream: err, stdout: "built\n", stderr: ""}
programs:
  build: [{out: "built\n"}, {err: "warning\n"}, {sleep: 30}, {exit: 2}]
faults:
  - {at: read, stream: $stream}
actors:
  alice:
    - run: build
    - sleep: 20
    - harvest: alice
      expect: [{exit_code: 2, stdout: $stdout, stderr: $stderr, lost: unreadable}]
