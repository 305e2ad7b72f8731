name: a flood with a failed read still reaches the sink whole, a share at a time
rules: [L2, L3, L4]
profile: core
window: {polls: 3, interval_ms: 5}
sink: true
programs:
  noisy: [{out: {text: "0123456", times: 70}}, {err: "warning\n"}, hang]
faults:
  - {at: read, stream: out, nth: 1}
actors:
  alice:
    - run: noisy
    - streamed: noisy
      expect: {err: "warning\n"}
    - harvest: alice
    - harvest: alice
    - streamed: noisy
      expect: {out: {text: "0123456", times: 70}, err: "warning\n"}
