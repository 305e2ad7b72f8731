name: a window is exactly its polls, and without a sink it reads nothing
rules: [W2, W3, L1]
profile: core
window: {polls: $polls, interval_ms: 15}
cases:
  - {polls: 1, closes_at: 15}
  - {polls: 4, closes_at: 60}
programs:
  server:
    - out: "listening\n"
    - hang
actors:
  alice:
    - run: server
      what: dev server
      expect: {outcome: backgrounded, handle: bg-1, what: dev server}
    - now:
      expect: $closes_at
    - calls: poll
      expect: $polls
    - harvest: alice
      expect: []
    - calls: read
      expect: 0
    - alive: server
      expect: 1
