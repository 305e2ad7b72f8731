name: the daemon of a released command that survived its kill can still be halted
rules: [H6, O4, R1]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}, {sleep: 30}]
  daemon: [hang]
faults:
  - {at: kill, nth: 1}
actors:
  alice:
    - run: launcher
    - release: alice
    - sleep: 20
    - harvest: alice
      expect: []
    - halt: /
finally:
  - alive: daemon
    expect: 0
