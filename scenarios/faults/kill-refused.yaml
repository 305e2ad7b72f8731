name: a refused kill is not counted, does not stop the walk, and is tried again
rules: [H2]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  stubborn: [hang]
  server: [hang]
faults:
  - {at: kill, program: stubborn, nth: 1}
actors:
  alice:
    - run: stubborn
    - run: server
    - halt: /
      expect: 1
    - settle
    - harvest: alice
      expect: [{what: server, outcome: signalled}]
    - halt: /
      expect: 1
finally:
  - harvest: alice
    expect: [{what: stubborn, outcome: signalled}]
