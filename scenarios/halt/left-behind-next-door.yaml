name: a halt of lab spares what a command left behind in lab2
rules: [A2, H6]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
      scope: lab2
    - halt: lab
      expect: 0
    - settle
    - alive: daemon
      expect: 1
    - halt: lab2
finally:
  - alive: daemon
    expect: 0
