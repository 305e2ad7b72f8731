name: a stop says when its kill was refused
rules: [C2]
window: {polls: 1, interval_ms: 20}
programs:
  server: [hang]
faults:
  - {at: kill, nth: 1}
actors:
  alice:
    - run: server
    - stop: server
      expect: false
    - stop: server
      expect: true
finally:
  - harvest: alice
    expect: [{outcome: signalled}]
