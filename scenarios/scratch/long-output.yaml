name: output that would fill a pipe comes whole, on both streams
rules: [S1]
profile: core
window: {polls: 4, interval_ms: 20}
programs:
  compiler: [{err: {text: "warning\n", times: 12000}}, {out: {text: "built\n", times: 16000}}]
actors:
  alice:
    - run: compiler
      expect: {exit_code: 0, stdout: {text: "built\n", times: 16000}, stderr: {text: "warning\n", times: 12000}}
