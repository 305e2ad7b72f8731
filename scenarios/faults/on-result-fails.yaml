name: a tool loses no result to its `on_result`, whether that raises or is interrupted
rules: [O5, T2]
window: {polls: 1, interval_ms: 20}
cases:
  - {asyncio: false, interrupt: false, result: &whole {stdout: "quick\n", background: [{stdout: "slow\n"}]}, left: []}
  - {asyncio: true, interrupt: false, result: *whole, left: []}
  - {asyncio: false, interrupt: true, result: &struck {error: interrupted}, left: &both [{stdout: "slow\n"}, {stdout: "quick\n"}]}
  - {asyncio: true, interrupt: true, result: *struck, left: *both}
asyncio: $asyncio
programs:
  slow: [{sleep: 25}, {out: "slow\n"}]
  quick: [{sleep: 10}, {out: "quick\n"}]
faults:
  - {at: result, nth: 2, interrupt: $interrupt}
actors:
  alice:
    - exec: slow
    - {exec: quick, expect: $result}
    - {harvest: alice, expect: $left}
