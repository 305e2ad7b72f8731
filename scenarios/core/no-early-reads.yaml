name: without a sink, nothing reads the output of a command that runs
rules: [L1]
profile: core
window: {polls: 2, interval_ms: 20}
programs:
  server: [{out: "up\n"}, {err: "warning\n"}, hang]
actors:
  alice:
    - run: server
    - harvest: alice
      expect: []
    - calls: read
      expect: 0
