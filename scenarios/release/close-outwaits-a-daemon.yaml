name: a close returns only once what a command left behind has died
rules: [R5, H6]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
      expect: {exit_code: 0}
    - close
    - alive: daemon
      expect: 0
