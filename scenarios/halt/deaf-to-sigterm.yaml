name: a halt or a release kills a command that ignores SIGTERM
rules: [H1, R1]
profile: core
window: {polls: 1, interval_ms: 20}
programs:
  stubborn: [{on_term: ignore}, hang]
actors:
  alice:
    - run: stubborn
    - halt: /
      expect: 1
    - settle
    - alive: stubborn
      expect: 0
    - run: stubborn
    - release: alice
    - settle
    - alive: stubborn
      expect: 0
