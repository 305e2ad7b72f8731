name: a halted tree leaves no writer behind, and its result has all that it wrote
rules: [S6, H5]
spawner: pipes
window: {polls: 3, interval_ms: 20}
programs:
  script: [{child: worker}, hang]
  worker: [{sleep: 10}, {out: "last\n"}, hang]
actors:
  alice:
    - run: script
      as: verdict
  operator:
    - sleep: 10
    - halt: /
outcomes:
  - verdict: {outcome: signalled, stdout: "", lost: null}
  - verdict: {outcome: signalled, stdout: "last\n", lost: null}
