name: a process may still exit by itself after its kill was sent
rules: [H2, W5]
profile: core
window: {polls: 3, interval_ms: 20}
cases:
  - {first: {process: build}, verdict: {exit_code: 3}}
  - {first: {kill: build}, verdict: {outcome: signalled}}
programs:
  build: [{exit: 3}]
actors:
  alice:
    - run: build
      expect: $verdict
  operator:
    - halt: /
      expect: 1
schedule:
  - {actor: alice, until: wait}
  - {actor: operator}
  - $first
