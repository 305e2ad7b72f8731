name: a call returns when its command ends, long before the interval is over
rules: [W4]
window: {polls: 1, interval_ms: 1000}
programs:
  quick: [{sleep: 5}]
actors:
  alice:
    - run: quick
    - {enrol: done}
  observer:
    - sleep: 10
    - {standing: /, expect: [{what: done}]}
