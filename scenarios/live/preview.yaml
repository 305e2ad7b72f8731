name: the sink gets output while the command runs, and nothing from the look that finds it ended
rules: [L1, L2, L3, L5]
profile: core
window: {polls: 6, interval_ms: 20}
sink: true
programs:
  build:
    - out: "step 1\n"
    - sleep: 30
    - err: "warning\n"
    - sleep: 35
    - out: "done\n"
actors:
  alice:
    - run: build
      expect: {exit_code: 0, stdout: "step 1\ndone\n", stderr: "warning\n"}
    - streamed: build
      owner: alice
      expect: {out: "step 1\n", err: "warning\n"}
