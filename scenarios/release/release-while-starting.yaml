name: a command that is released while it starts is killed, and its call returns at once
rules: [R2, O4]
window: {polls: 3, interval_ms: 20}
programs:
  server: [hang]
faults:
  - {at: spawn, stall: 50}
actors:
  alice:
    - run: server
      expect: {why: left_the_table}
    - calls: wait
      expect: 0
  supervisor:
    - sleep: 10
    - release: alice
      expect: 1
    - harvest: supervisor
      expect: []
    - standing: /
      expect: [{what: server}]
finally:
  - alive: server
    expect: 0
  - harvest: supervisor
    expect: []
  - scratch:
    expect: 0
