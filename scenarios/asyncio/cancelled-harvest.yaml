name: what a cancelled harvest took goes to the owner's next one, unless a release came between
rules: [O2, O3, R1]
asyncio: true
window: {polls: 0}
programs:
  build: [{out: "built\n"}]
actors:
  alice:
    - run: build
    - sleep: 10
    - harvest: alice
      as: first
    - harvest: bob
      expect: []
    - harvest: alice
      as: second
    - harvest: alice
      expect: []
  bob:
    - sleep: 10
    - release: alice
faults:
  - {at: read, nth: 1, actor: alice, interrupt: true}
outcomes:
  - {first: {error: interrupted}, second: [{stdout: "built\n"}]}
  - {first: {error: interrupted}, second: []}
  - {first: [], second: []}
