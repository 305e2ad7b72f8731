name: a wait ends when its own command does, and not when another does
rules: [W4]
window: {polls: 3, interval_ms: 20}
programs:
  short: [{sleep: 7}]
  long: [{sleep: 33}]
actors:
  alice:
    - run: long
      expect: {exit_code: 0}
    - now:
      expect: 33
  bob:
    - sleep: 1
    - run: short
      expect: {exit_code: 0}
    - now:
      expect: 8
finally:
  - calls: poll
    expect: 3
