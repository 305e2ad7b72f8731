name: a release during the window's last poll is not undone by the hand-over
rules: [O1, R2]
window: {polls: 1, interval_ms: 20}
sink: true
programs:
  server: [{out: "up\n"}, hang]
faults:
  - {at: sink, stall: 50, nth: 1}
actors:
  alice:
    - run: server
      expect: {why: left_the_table}
  supervisor:
    - sleep: 30
    - release: alice
      expect: 1
finally:
  - harvest: alice
    expect: []
