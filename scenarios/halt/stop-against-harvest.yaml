name: a stop that races the collection of an ended command changes nothing
rules: [C1, C2, O3]
window: {polls: 1, interval_ms: 20}
programs:
  build: [{sleep: 25}, {exit: 3}]
actors:
  alice:
    - run: build
    - sleep: 10
    - harvest: alice
      expect: [{exit_code: 3}]
  button:
    - sleep: 30
    - stop: bg-1
      owner: alice
      as: stopped
outcomes:
  - {stopped: true}
  - {stopped: {error: E_INVALID_ARGS}}
