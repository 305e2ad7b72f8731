name: a harvested command's daemon gives no second result, and can still be halted
rules: [H6, O3]
window: {polls: 1, interval_ms: 20}
programs:
  launcher: [{child: daemon}, {sleep: 30}, {exit: 5}]
  daemon: [hang]
actors:
  alice:
    - run: launcher
    - sleep: 20
    - harvest: alice
      expect: [{exit_code: 5}]
    - harvest: alice
      expect: []
    - peek: bg-1
      expect: {error: E_INVALID_ARGS}
    - alive: daemon
      expect: 1
    - halt: /
      expect: 0
    - settle
    - alive: daemon
      expect: 0
    - harvest: alice
      expect: []
