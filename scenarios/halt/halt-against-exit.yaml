name: a command that exits as it is halted has one true ending
rules: [H2, H4, W5]
profile: core
window: {polls: 3, interval_ms: 20}
programs:
  build: [{sleep: 30}, {exit: 3}]
actors:
  alice:
    - run: build
      as: verdict
  operator:
    - sleep: 30
    - halt: /
      as: reached
outcomes:
  - {reached: 0, verdict: {exit_code: 3}}
  - {reached: 1, verdict: {exit_code: 3}}
  - {reached: 1, verdict: {outcome: signalled}}
