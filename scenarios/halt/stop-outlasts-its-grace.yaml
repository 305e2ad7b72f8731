name: a stop kills a stubborn command when its grace is over
rules: [C2, H8]
window: {polls: 0, interval_ms: 20}
programs:
  server: [{on_term: ignore}, hang]
actors:
  alice:
    - run: server
    - sleep: 5
    - stop: server
      grace: {polls: 2, interval_ms: 10}
      expect: true
    - now:
      expect: 25
finally:
  - harvest: alice
    expect: [{outcome: signalled}]
