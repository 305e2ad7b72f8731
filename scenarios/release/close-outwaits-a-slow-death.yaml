name: a close waits for what a command left behind, however slowly that dies
rules: [R5, H6]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}]
  daemon: [hang]
faults:
  - {at: kill, late: 7}
actors:
  alice:
    - run: launcher
      expect: {exit_code: 0}
    - close
    - alive: daemon
      expect: 0
