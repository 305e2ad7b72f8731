name: a release at the closing instant is not undone by the hand-over
rules: [O1, R1, R2]
window: {polls: 2, interval_ms: 20}
programs:
  server: [{out: "token=abc\n"}, hang]
actors:
  alice:
    - run: server
      as: verdict
  supervisor:
    - sleep: 40
    - release: alice
      expect: 1
finally:
  - standing: /
    expect: [{what: server}]
  - harvest: alice
    expect: []
  - calls: read
    expect: 0
outcomes:
  - {verdict: {outcome: backgrounded}}
  - {verdict: {why: left_the_table}}
