name: the default window is ten seconds of polls
rules: [W2]
cases:
  - {ends_at: 9999, verdict: {exit_code: 0}, returns_at: 9999}
  - {ends_at: 10001, verdict: {outcome: backgrounded}, returns_at: 10000}
programs:
  build: [{sleep: $ends_at}]
actors:
  alice:
    - run: build
      expect: $verdict
    - now:
      expect: $returns_at
