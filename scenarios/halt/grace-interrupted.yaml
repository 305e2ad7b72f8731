name: Ctrl-C during a grace still kills
rules: [H8]
window: {polls: 1, interval_ms: 20}
programs:
  server: [{on_term: ignore}, hang]
faults:
  - {at: wait, actor: operator, interrupt: true}
actors:
  alice:
    - run: server
  operator:
    - sleep: 30
    - halt: /
      grace: {polls: 5, interval_ms: 10}
      expect: {error: interrupted}
finally:
  - harvest: alice
    expect: [{outcome: signalled}]
