name: a grace lets a command end itself, and kills one that will not
rules: [H8]
window: {polls: 1, interval_ms: 20}
cases:
  - {steps: [hang], ending: {outcome: signalled}, returns_at: 30}
  - {steps: [{on_term: 7}, hang], ending: {exit_code: 7}, returns_at: 30}
  - {steps: [{on_term: ignore}, {sleep: 35}, {exit: 1}], ending: {exit_code: 1}, returns_at: 40}
  - {steps: [{on_term: ignore}, hang], ending: {outcome: signalled}, returns_at: 50}
programs:
  server: $steps
actors:
  alice:
    - run: server
    - halt: /
      grace: {polls: 3, interval_ms: 10}
      expect: 1
    - now:
      expect: $returns_at
finally:
  - harvest: alice
    expect: [$ending]
