name: a harvest that races another reader repeats no chunk
rules: [L4, L5]
window: {polls: 1, interval_ms: 20}
sink: true
cases:
  - {step: {harvest: alice}}
  - {step: {wait: server, window: {polls: 1, interval_ms: 10}}}
programs:
  server: [{out: "a"}, {sleep: 25}, {out: "b"}, {sleep: 30}, {out: "c"}, hang]
actors:
  alice:
    - run: server
    - sleep: 10
    - $step
  collector:
    - sleep: 30
    - harvest: alice
    - sleep: 10
    - harvest: alice
    - sleep: 20
finally:
  - harvest: alice
  - streamed: server
    expect: {out: "abc"}
