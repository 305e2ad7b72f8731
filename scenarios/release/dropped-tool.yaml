name: closing a run's tool releases the run
rules: [R4, R1]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  server: [{out: "token=abc\n"}, hang]
actors:
  alice:
    - exec: server
      expect: {outcome: backgrounded}
    - alive: server
      expect: 1
    - drop: alice
finally:
  - alive: server
    expect: 0
  - harvest: alice
    expect: []
  - standing: /
    expect: []
