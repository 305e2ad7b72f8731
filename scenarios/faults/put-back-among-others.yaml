name: a result that was put back is a member like any other, whatever its owner and its neighbours did before
rules: [O5, A3]
window: {polls: 0}
result_limit: 128
cases:
  - {then: {harvest: alice, expect: [{handle: bg-1, lost: null}, {handle: bg-2}]}, listed: [{handle: bg-3}]}
  - {then: {wait: bg-1, window: {polls: 1}, expect: {exit_code: 0, lost: null}}, listed: [{handle: bg-2}, {handle: bg-3}]}
  - {then: {peek: bg-1, start: {out: 0, err: 2}, expect: {stderr: "rn\n"}}, listed: &all [{handle: bg-1}, {handle: bg-2}, {handle: bg-3}]}
  - {then: {halt: /, expect: 3}, listed: *all}
  - {then: {release: alice, expect: 3}, listed: *all}
  - {then: {harvest: bob, expect: []}, listed: *all}
  - {then: close, listed: []}
programs:
  long: [{out: {text: x, times: 300}}, {err: "warn\n"}, {child: daemon}]
  short: [{out: "short\n"}]
  server: [hang]
  daemon: [hang]
faults:
  - {at: read, program: short, nth: 1, errno: EMFILE}
actors:
  alice:
    - release: alice
    - run: long
    - run: short
    - run: server
    - sleep: 10
    - {harvest: alice, expect: {error: E_STORAGE_FATAL}}
    - $then
    - {standing: /, expect: $listed}
  bob:
    - sleep: 1
