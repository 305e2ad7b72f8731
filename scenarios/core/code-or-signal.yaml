name: an exit code of 137 or 255 is a code, and a kill has none
rules: [W5]
profile: core
window: {polls: 0}
programs:
  odd: [{sleep: 5}, {exit: 137}]
  high: [{sleep: 6}, {exit: 255}]
  server: [hang]
actors:
  alice:
    - run: odd
    - run: high
    - {run: server, scope: lab}
    - sleep: 10
    - halt: lab
finally:
  - harvest: alice
    expect: [{exit_code: 137}, {exit_code: 255}, {outcome: signalled, exit_code: null}]
