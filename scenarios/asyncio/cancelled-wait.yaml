name: a cancelled wait loses nothing, even if it had just taken the result
rules: [C3, O3]
asyncio: true
window: {polls: 0}
cases:
  - {at: wait}
  - {at: read}
programs:
  build: [{sleep: 30}, {out: "built\n"}]
actors:
  alice:
    - run: build
    - wait: build
      window: {polls: 3}
      expect: {error: interrupted}
    - wait: build
      window: {polls: 3}
      expect: {exit_code: 0, stdout: "built\n"}
    - harvest: alice
      expect: []
faults:
  - {at: $at, nth: 1, interrupt: true}
