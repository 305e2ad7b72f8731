name: a daemon whose kill was refused is found by the next halt
rules: [H2, H6]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}]
  daemon: [hang]
faults:
  - {at: kill, nth: 1}
actors:
  alice:
    - run: launcher
    - halt: /
    - settle
    - alive: daemon
      expect: 1
    - halt: /
finally:
  - alive: daemon
    expect: 0
