name: a flood on stdout does not hold up stderr
rules: [L2]
profile: core
window: {polls: 2, interval_ms: 5}
sink: true
programs:
  noisy: [{out: {text: "o", times: 5000}}, {err: "careful\n"}, hang]
actors:
  alice:
    - run: noisy
    - harvest: alice
    - streamed: noisy
      expect: {err: "careful\n"}
