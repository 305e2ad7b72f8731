name: a peek shows the output so far, and takes nothing from the sink or the result
rules: [C4, L4]
window: {polls: 1, interval_ms: 20}
sink: true
programs:
  build:
    - sleep: 30
    - out: "step 1\n"
    - err: "warning\n"
    - sleep: 30
    - out: "step 2\n"
actors:
  alice:
    - run: build
    - peek: build
      expect: {stdout: "", stderr: "", lost: null}
    - sleep: 20
    - peek: build
      expect: {stdout: "step 1\n", stderr: "warning\n", lost: null}
    - streamed: build
      expect: {out: "", err: ""}
    - harvest: alice
      expect: []
    - streamed: build
      expect: {out: "step 1\n", err: "warning\n"}
    - sleep: 30
    - peek: build
      expect: {stdout: "step 1\nstep 2\n"}
    - harvest: alice
      expect: [{stdout: "step 1\nstep 2\n", stderr: "warning\n"}]
