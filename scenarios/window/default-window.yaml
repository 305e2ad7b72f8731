name: the default window is ten seconds of polls
rules: [W2]
profile: $profile
cases:
  - {ends_at: 9999, profile: strict, verdict: {exit_code: 0}, returns_at: 9999}
  - {ends_at: 10001, profile: core, verdict: {outcome: backgrounded}, returns_at: 10000}
programs:
  build: [{sleep: $ends_at}]
actors:
  alice:
    - run: build
      expect: $verdict
    - now:
      expect: $returns_at
