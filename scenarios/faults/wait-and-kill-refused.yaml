name: a process that could be neither looked at nor killed is found by the next halt
rules: [W5, H2, H6]
window: {polls: 2, interval_ms: 20}
programs:
  server: [hang]
faults:
  - {at: poll, nth: 1}
  - {at: kill, nth: 1}
actors:
  alice:
    - run: server
      expect: {why: wait_refused}
    - settle
    - alive: server
      expect: 1
    - halt: /
finally:
  - alive: server
    expect: 0
