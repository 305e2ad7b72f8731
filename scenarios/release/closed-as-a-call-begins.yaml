name: a call whose tool is closed before it has entered its command starts nothing
rules: [R4]
programs: {server: [hang]}
faults:
  - {at: lock, actor: alice, nth: 1, stall: 10}
actors:
  alice:
    - {exec: server, expect: {error: E_INVALID_ARGS}}
    - {calls: spawn, expect: 0}
  operator:
    - sleep: 5
    - {drop: alice, busy: true}
