name: what a command left behind gets the grace too
rules: [H6, H8]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}, {sleep: 10}]
  daemon: [{on_term: ignore}, hang]
actors:
  alice:
    - run: launcher
      expect: {exit_code: 0}
    - halt: /
      grace: {polls: 2, interval_ms: 10}
      expect: 0
    - now:
      expect: 30
finally:
  - alive: daemon
    expect: 0
