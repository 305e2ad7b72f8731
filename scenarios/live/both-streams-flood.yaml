name: each stream gets half of a poll's budget, in a window, a wait and a harvest
rules: [L2, L4, C3]
window: {polls: 2, interval_ms: 5}
sink: true
programs:
  noisy:
    - out: {text: "o", times: 5000}
    - err: {text: "e", times: 5000}
    - hang
actors:
  alice:
    - run: noisy
    - streamed: noisy
      expect: {out: {text: "o", times: 320}, err: {text: "e", times: 320}}
    - wait: noisy
      window: {polls: 1, interval_ms: 10}
    - streamed: noisy
      expect: {out: {text: "o", times: 640}, err: {text: "e", times: 640}}
    - harvest: alice
    - streamed: noisy
      expect: {out: {text: "o", times: 800}, err: {text: "e", times: 800}}
