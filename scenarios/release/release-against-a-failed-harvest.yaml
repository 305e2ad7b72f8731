name: what a failed harvest took goes back only if neither a release nor a close came meanwhile
rules: [O5, R1]
window: {polls: 0}
cases:
  - {before: settle, meanwhile: &release {release: alice, expect: 0}, then: &none_left {scratch: , expect: 0}, got: []}
  - {before: {release: alice}, meanwhile: *release, then: *none_left, got: []}
  - {before: settle, meanwhile: close, then: *none_left, got: []}
  - before: {release: alice}
    meanwhile: {release: bob, expect: 0}
    then: settle
    got: [{handle: bg-1, stdout: "built\n"}, {handle: bg-2}, {handle: bg-3, stdout: "built\n"}]
programs:
  build: [{out: "built\n"}]
  launcher: [{child: daemon}]
  daemon: [hang]
faults:
  - {at: read, nth: 1, stall: 10}
  - {at: read, nth: 2, interrupt: true}
actors:
  alice:
    - $before
    - run: build
    - run: launcher
    - run: build
    - sleep: 10
    - {harvest: alice, expect: {error: interrupted}}
    - $then
    - {harvest: alice, expect: $got}
  bob:
    - sleep: 15
    - $meanwhile
