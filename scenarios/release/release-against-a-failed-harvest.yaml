name: what a failed harvest took does not go back to a run that was released meanwhile
rules: [O5, R1]
window: {polls: 0}
programs:
  build: [{out: "built\n"}]
faults:
  - {at: read, nth: 1, stall: 10}
  - {at: read, nth: 2, interrupt: true}
actors:
  alice:
    - run: build
    - sleep: 10
    - harvest: alice
      expect: {error: interrupted}
    - scratch:
      expect: 0
    - harvest: alice
      expect: []
  bob:
    - sleep: 15
    - release: alice
      expect: 0
