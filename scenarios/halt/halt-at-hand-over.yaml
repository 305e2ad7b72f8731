name: a halt at the closing instant is not lost between the window and the background
rules: [H3, H4, W3, O3]
profile: core
window: {polls: 2, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      as: verdict
  operator:
    - sleep: 40
    - halt: /
      expect: 1
finally:
  - harvest: alice
    as: later
outcomes:
  - {verdict: {outcome: signalled}, later: []}
  - {verdict: {outcome: backgrounded}, later: [{outcome: signalled}]}
