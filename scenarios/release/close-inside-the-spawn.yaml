name: a command that is being spawned as the table closes cleans up after itself
rules: [R5]
window: {polls: 2, interval_ms: 20}
programs:
  server: [hang]
faults:
  - {at: spawn, stall: 50}
actors:
  alice:
    - run: server
      expect: {why: left_the_table}
  host:
    - sleep: 10
    - close
finally:
  - alive: server
    expect: 0
  - scratch:
    expect: 0
