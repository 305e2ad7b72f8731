name: a halt finds a daemon even while its command is being collected
rules: [H3, H6]
window: {polls: 2, interval_ms: 20}
programs:
  launcher: [{child: daemon}, {sleep: 10}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
  operator:
    - sleep: 10
    - halt: /
finally:
  - alive: daemon
    expect: 0
