name: a release spares what another run's command left behind
rules: [H5, H6]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
      expect: {exit_code: 0}
    - release: bob
      expect: 0
    - settle
    - alive: daemon
      expect: 1
  bob:
    - sleep: 100
